import pytest

from tests import requirements


@pytest.fixture(scope="session")
def shared():
    """The directory of real corpora and RUN files beside the checkout."""
    if not (requirements.SHARED / "data").is_dir():
        requirements.skip_or_fail("the corpora are not in ../shared")
    return requirements.SHARED


def pytest_collection_modifyitems(items):
    """Start the longest test first, so that no worker runs it alone at the end."""
    items.sort(key=lambda item: item.path.name != "test_installation.py")
