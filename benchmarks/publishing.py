"""Publishing 500 runs of 10,000 items under gunicorn, while another phase takes uploads.

python -m benchmarks.publishing [--teams 100] [--runs 500] [--items 10000] [--workers 2] [--postgresql]
"""

import argparse
import itertools
import re
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from benchmarks.harness import print_table, time_call
from benchmarks.site_setup import WORKERS, Corpus, add_runs, add_teams, open_site_factory, upload_run
from leaderboard.phases.service import close_phase
from tests.leaderboard.factories import PASSWORD
from tests.leaderboard.servers import HttpBrowser, start_server

UPLOAD_INTERVAL_SECONDS = 0.1
MANAGE_URL, RESULTS_URL = "/c/cup/manage", "/c/cup/results/blind/1"


class Uploader:
    """One team that repeatedly uploads a new run of 2,500 rows to an open phase."""

    def __init__(self, url, token, corpus):
        self.url, self.token, self.corpus, self.seeds = url, token, corpus, itertools.count()

    def send_run(self):
        content = self.corpus.build_run(next(self.seeds))
        response = upload_run(self.url, self.token, content, "/api/v1/competitions/cup/tasks/other/runs")
        if response.status != 201:
            raise RuntimeError(f"An upload got {response.status}: {response.body[:200]}")
        return response.seconds

    @contextmanager
    def upload_in_background(self):
        """Yield a list that receives each upload's latency in seconds."""
        latencies, stop = [], threading.Event()

        def upload_until_stopped():
            while not stop.is_set():
                latencies.append(self.send_run())
                stop.wait(UPLOAD_INTERVAL_SECONDS)

        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(upload_until_stopped)
            try:
                yield latencies
            finally:
                stop.set()
                future.result()


def time_step(step, function, uploader):
    with uploader.upload_in_background() as latencies:
        start = time.perf_counter()
        function()
        seconds = time.perf_counter() - start
    return step, seconds, latencies


def publish_results(organizer):
    preview = organizer.post(f"{MANAGE_URL}/results/blind/preview").raise_for_status()
    checksum = re.search(r"checksum=(\w+)", preview.text)[1]
    organizer.post(f"{MANAGE_URL}/results/blind/release", checksum=checksum, zone="UTC").raise_for_status()


def format_latency_row(step, seconds, latencies):
    statistics_seconds = (
        statistics.median(latencies),
        sorted(latencies)[int(0.95 * len(latencies))],
        max(latencies),
    )
    return step, f"{seconds:.1f}", len(latencies), *(f"{1000 * value:.0f}" for value in statistics_seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("teams", 100), ("runs", 500), ("items", 10_000), ("workers", WORKERS)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()

    # Corpora of one seed have the same texts, and an open phase on those would wait for the results.
    corpus, other_corpus = Corpus(options.items), Corpus(seed=1)
    with open_site_factory(options.postgresql) as create_site:
        site = create_site()
        host = site.create_competition(tasks=[corpus.build_task(), other_corpus.build_task("other")])
        phase = site.create_phase(host, tasks=["toy"], max_runs=None)
        site.create_phase(host, "open", tasks=["other"], closes=None, max_runs=None)
        members, tokens = add_teams(site, host, options.teams)
        add_runs(site, corpus, phase, members, options.runs, distinct=options.runs + 1)
        close_phase(site.db, host, phase)

        with start_server(site.settings, options.workers) as server, HttpBrowser(server.url) as organizer:
            organizer.post("/login", email=host.user.email, password=PASSWORD).raise_for_status()
            uploader = Uploader(server.url, tokens[0], other_corpus)
            for _ in range(10):
                uploader.send_run()

            def build_get(url):
                return lambda: organizer.get(url).raise_for_status()

            def build_post(url):
                return lambda: organizer.post(url).raise_for_status()

            steps = {
                "nothing else": lambda: time.sleep(3),
                "preview and release": lambda: publish_results(organizer),
                "paper kit, first download": build_get(f"{RESULTS_URL}/kit.zip"),
                "error analysis, first view": build_get(f"{MANAGE_URL}/errors/blind/toy"),
                "archive of runs": build_post(f"{MANAGE_URL}/results/blind/1/runs.zip"),
                "static archive": build_post(f"{MANAGE_URL}/static-site.zip"),
            }
            measurements = [time_step(step, function, uploader) for step, function in steps.items()]
            size = f"{options.runs} runs of {options.items:,} items from {options.teams} teams"
            print_table(
                f"Publishing {size}, on {options.workers} workers",
                ["Step", "Seconds", "Uploads meanwhile", "Median ms", "95% ms", "Slowest ms"],
                itertools.starmap(format_latency_row, measurements),
            )
            total = measurements[1][1] + measurements[2][1]
            print(f"\nPreview, release and paper kit: {total:.1f} s.")
            pages = {
                "results": RESULTS_URL,
                "results, all runs": f"{RESULTS_URL}?runs=all",
                "two runs": f"{RESULTS_URL}/tasks/toy/compare",
                "board": "/c/cup/board/toy",
                "progress": "/c/cup/board/toy/progress",
                "error analysis": f"{MANAGE_URL}/errors/blind/toy",
            }
            rows = ((name, f"{1000 * time_call(build_get(url), 15):.0f}") for name, url in pages.items())
            print_table("Pages afterwards", ["Page", "Median ms"], rows)


if __name__ == "__main__":
    main()
