"""Convert the errors from loading a damaged saved model to InputError."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from baselines.neural.hardware import translate_memory_errors
from scorer.errors import InputError

LOAD_ERRORS = (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, SafetensorError)


@contextmanager
def translate_load_errors(directory: Path) -> Iterator[None]:
    try:
        with translate_memory_errors():
            yield
    except LOAD_ERRORS as error:
        raise InputError(f"The model in {directory} is damaged ({error!r}). Save it again.") from error
