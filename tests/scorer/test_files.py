import pytest

from scorer.errors import InputError
from scorer.files import create_directory_atomically, create_file_atomically, write_file_atomically


def test_private_file_is_readable_only_by_its_owner(tmp_path):
    path = tmp_path / "parent" / "token"
    write_file_atomically(path, b"secret", private=True)
    assert path.read_bytes() == b"secret"
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("durable", [False, True])
def test_file_is_replaced_only_if_the_block_succeeds(tmp_path, durable):
    path = tmp_path / "run.csv"
    with create_file_atomically(path, durable=durable) as temporary_path:
        temporary_path.write_text("complete")
    with pytest.raises(KeyboardInterrupt), create_file_atomically(path, durable=durable) as temporary_path:
        temporary_path.write_text("partial")
        raise KeyboardInterrupt
    assert path.read_text() == "complete"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["new", "."])
def test_interrupted_directory_creation_leaves_nothing(tmp_path, name):
    with pytest.raises(KeyboardInterrupt), create_directory_atomically(tmp_path / name) as directory:
        (directory / "partial").touch()
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_existing_directory_keeps_its_inode_and_must_be_empty(tmp_path):
    inode = tmp_path.stat().st_ino
    with create_directory_atomically(tmp_path) as directory:
        (directory / "model").touch()
    assert (tmp_path.stat().st_ino, list(tmp_path.iterdir())) == (inode, [tmp_path / "model"])
    with pytest.raises(InputError, match="not an empty directory"), create_directory_atomically(tmp_path):
        pass
