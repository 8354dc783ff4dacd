"""Run the benchmarks in sequence and print their tables: python -m benchmarks [NAME...]"""

import subprocess
import sys

# The accuracy, calibration and SIGKILL benchmarks are slow, and run only when named.
DEFAULT_BENCHMARKS = (
    "scoring",
    "task_types",
    "statistics_speed",
    "splits",
    "local_commands",
    "classical",
    "classical_task_types",
    "site_load",
    "site_uploads",
    "site_boards",
    "site_corrections",
    "site_pages",
    "site_commands",
    "publishing",
    "releases",
    "neural",
)


def main() -> None:
    failed = []
    for name in sys.argv[1:] or DEFAULT_BENCHMARKS:
        print(f"\n## {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


main()
