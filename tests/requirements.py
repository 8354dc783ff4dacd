"""External programs and corpora. A missing one skips its tests locally and fails them in CI."""

import os
import shutil
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def skip_or_fail(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def require_program(name, path=None):
    return shutil.which(name, path=path) or skip_or_fail(f"{name} is not installed")
