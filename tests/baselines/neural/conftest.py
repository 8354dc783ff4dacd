import pytest

lazy from tests.baselines.neural.fixtures import make_toy_task, save_encoder

torch = pytest.importorskip("torch")


@pytest.fixture(scope="session", autouse=True)
def single_thread():
    """On tensors this small, threads only add synchronization overhead."""
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def fast_options(encoder):
    """Options with which the tiny encoder learns the toy task."""
    return {"model": encoder, "epochs": 4, "learning_rate": 1e-2, "device": "cpu", "precision": "float32"}


@pytest.fixture(scope="session")
def task():
    return make_toy_task()
