"""Package the running Podium as a wheel, so that teams install the version that scores their runs."""

import base64
import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path

import scorer
from leaderboard.core.errors import NotFound
from scorer.tables import write_csv
from scorer.task.storage import zip_files
from scorer.version import __version__

WHEEL_NAME = f"podium-{__version__}-py3-none-any.whl"
_PACKAGES = ("scorer", "data_splits", "baselines", "leaderboard")
# Only source files: a data file or a task that was saved inside a clone must not be served.
_PATTERNS = (
    "**/*.py",
    "py.typed",
    "corpora.toml",
    "starter/cells.md",
    "migrations/*.mako",
    "templates/**/*.html",
    "static/*.*",
)
_WHEEL_SETTINGS = "Wheel-Version: 1.0\nGenerator: podium\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


@cache
def build_wheel() -> bytes:
    distribution = next(iter(metadata.distributions(name="podium")), None)
    if distribution is None:
        raise NotFound("This site's Podium was not installed with pip. Run `pip install .` in a clone.")
    root, info_directory = Path(scorer.__file__).parents[1], f"podium-{__version__}.dist-info"
    files = {
        path.relative_to(root).as_posix(): path.read_bytes()
        for package in _PACKAGES
        for pattern in _PATTERNS
        for path in (root / package).glob(pattern)
    }
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        # An editable installation keeps the version of the day it was installed.
        text = (distribution.read_text(name) or "").replace(
            f"Version: {distribution.version}\n", f"Version: {__version__}\n", 1
        )
        files[f"{info_directory}/{name}"] = text.encode()
    files[f"{info_directory}/WHEEL"] = _WHEEL_SETTINGS.encode()
    rows = [(name, _format_digest(files[name]), str(len(files[name]))) for name in sorted(files)]
    record_path = f"{info_directory}/RECORD"  # has no header, and lists itself without a digest
    return zip_files(files | {record_path: write_csv((record_path, "", ""), rows)})


def _format_digest(content: bytes) -> str:
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
