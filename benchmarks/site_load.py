"""The site under load, on loopback: python -m benchmarks.site_load [--postgresql] [--only PART]"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import psutil
from sqlalchemy import func, select

from benchmarks.harness import print_table
from benchmarks.site_setup import (
    WORKERS,
    Corpus,
    add_runs,
    add_teams,
    build_browser_headers,
    open_site_factory,
    populate_site,
    send_request,
    upload_run,
)
from leaderboard.database.transactions import write_transaction
from leaderboard.models import RunContent
from leaderboard.phases.service import close_phase
from tests.leaderboard.servers import start_server, start_wsgi_server

BOARD_URL = "/c/cup/board/toy"
CLIENT_COUNT = 8
ROUND_COUNT, FILES_PER_ROUND = 5, 120


def compute_median_ms(responses):
    return statistics.median(response.seconds for response in responses) * 1000


def create_competition(create_site, corpus, team_count, run_count=0):
    site = create_site()
    _organizer, _phase, members = populate_site(site, corpus, team_count, run_count)
    with write_transaction(site.db):
        return site, members, [site.create_api_token(member) for member in members]


def measure_uploads(create_site, corpus):
    """The three endpoints alternate, so that other load on the machine affects them equally."""
    site, _members, tokens = create_competition(create_site, corpus, 100)
    seeds = count()
    with (
        start_server(site.settings, WORKERS) as podium,
        start_wsgi_server(None, WORKERS, "benchmarks.bare_scorer:app") as bare,
    ):
        senders = {
            "podium": (
                201,
                lambda seed, content: upload_run(podium.url, tokens[seed % len(tokens)], content),
            ),
            "report": (200, lambda _, content: upload_run(bare.url, "", content, "/report")),
            "macro": (200, lambda _, content: upload_run(bare.url, "", content, "/macro-f1")),
        }

        def send_batch(name, files, clients):
            status, sender = senders[name]
            batch = [(seed := next(seeds), corpus.build_run(seed)) for _ in range(files)]
            start = time.perf_counter()
            with ThreadPoolExecutor(clients) as pool:
                responses = list(pool.map(lambda file: sender(*file), batch))
            seconds = time.perf_counter() - start
            assert {response.status for response in responses} == {status}, responses[0].body
            return files / seconds, responses

        for name in senders:
            send_batch(name, 40, CLIENT_COUNT)
        rounds = [
            {name: send_batch(name, FILES_PER_ROUND, CLIENT_COUNT) for name in senders}
            for _ in range(ROUND_COUNT)
        ]
        serial_ms = {name: compute_median_ms(send_batch(name, 60, 1)[1]) for name in senders}
    rate = {name: statistics.median(each[name][0] for each in rounds) for name in senders}
    for name, title in (("report", "the same metrics"), ("macro", "only macro F1")):
        ratio = rate["podium"] / rate[name]
        measurement = f"{rate['podium']:.0f} against {rate[name]:.0f} a second: {ratio:.2f}x"
        yield (
            f"Uploads of 2,500 rows, against a bare endpoint for {title} ({serial_ms[name]:.0f} ms a file)",
            measurement,
        )
    concurrent_ms = compute_median_ms([response for each in rounds for response in each["podium"][1]])
    yield (
        "Median upload",
        f"{serial_ms['podium']:.0f} ms alone, {concurrent_ms:.0f} ms with {CLIENT_COUNT} at once",
    )


def get_cpu_seconds(server):
    return sum(sum(worker.cpu_times()[:2]) for worker in psutil.Process(server.process.pid).children())


def prepare_release(site):
    """Return the path and headers of a request that previews another competition's results."""
    corpus = Corpus(seed=1)
    organizer = site.create_competition("past", [corpus.build_task()])
    phase = site.create_phase(organizer, max_runs=5)
    add_runs(site, corpus, phase, add_teams(site, organizer, 500)[0], 2500)
    close_phase(site.db, organizer, phase)
    return "/c/past/manage/results/blind/preview", build_browser_headers(site, organizer)


def measure_deadline(create_site, corpus, seconds, team_count=500, *, has_release=False):
    """Half of the teams use the API and half the form. Times count from when a request was due."""
    site, members, tokens = create_competition(create_site, corpus, team_count, 2000)
    release_request, reader_count = has_release and prepare_release(site), team_count // 10
    last_run_id = site.db.scalar(select(func.max(RunContent.run_id)))
    browsers = [build_browser_headers(site, member) for member in members[::2]]
    contents, rng = [corpus.build_run(seed) for seed in range(len(members))], random.Random(0)
    with start_server(site.settings, WORKERS) as server, ThreadPoolExecutor(600) as pool:

        def submit_run(team_index):
            if team_index % 2:
                return upload_run(server.url, tokens[team_index], contents[team_index]).status == 201
            headers = browsers[team_index // 2]
            response = upload_run(server.url, None, contents[team_index], "/c/cup/submit/toy", headers)
            return (
                response.status == 303
                and send_request(server.url, "GET", response.location, headers).status == 200
            )

        def read_board(reader):
            return send_request(server.url, "GET", BOARD_URL, browsers[reader]).status == 200

        def time_request(due_at, request, client_index):
            return request, request(client_index), time.perf_counter() - due_at

        schedule = [(rng.uniform(0, seconds), submit_run, team_index) for team_index in range(len(members))]
        for reader in range(reader_count):
            schedule += [(due_at, read_board, reader) for due_at in np.arange(rng.random(), seconds, 1)]

        def preview_results(_index):
            return send_request(server.url, "POST", *release_request).status in (200, 303)

        schedule += [(seconds / 4, preview_results, 0)] * has_release
        start, start_cpu_seconds, futures = time.perf_counter(), get_cpu_seconds(server), []
        for due_at, request, client_index in sorted(schedule, key=lambda step: step[0]):
            time.sleep(max(0, start + due_at - time.perf_counter()))
            futures.append(pool.submit(time_request, start + due_at, request, client_index))
        results = [each.result() for each in futures]
        cpu_seconds = get_cpu_seconds(server) - start_cpu_seconds
    stored = set(site.db.scalars(select(RunContent.content).where(RunContent.run_id > last_run_id)))
    error_count, lost_count = sum(not is_ok for _, is_ok, _ in results), len(set(contents) - stored)
    upload_ms, board_ms = (
        [wait * 1000 for request, _, wait in results if request is kind] for kind in (submit_run, read_board)
    )
    yield (
        f"{team_count:,} teams submit in {seconds} s while {reader_count} readers load the board each second"
        + ", and a release of 2,500 runs is computed" * has_release,
        f"{error_count} errors, {lost_count} lost; 95% within {np.percentile(upload_ms, 95):.0f} ms "
        f"(uploads) and {np.percentile(board_ms, 95):.0f} ms (boards); "
        f"{cpu_seconds:.0f} CPU seconds in the workers",
    )


def measure_deadline_beside_busy_core(create_site, corpus):
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            for title, measurement in measure_deadline(create_site, corpus, 60):
                yield f"{title}, beside a job that takes one core", measurement
        finally:
            process.kill()


def measure_board(create_site, corpus):
    small, large = (
        create_competition(create_site, corpus, 50, 2000),
        create_competition(create_site, corpus, 500, 20_000),
    )
    with (
        start_server(small[0].settings, WORKERS) as first,
        start_server(large[0].settings, WORKERS) as second,
    ):
        sites = [(first.url, small[2], 2000), (second.url, large[2], 20_000)]
        with ThreadPoolExecutor(CLIENT_COUNT) as pool:
            for url, _, _ in sites:
                list(pool.map(lambda _, url=url: send_request(url, "GET", BOARD_URL), range(40)))
        idle, after_upload, stale_count = ([], []), ([], []), 0
        for team_index in range(50):
            for index, (url, tokens, _runs) in enumerate(sites):
                idle[index].append(send_request(url, "GET", BOARD_URL))
                # Each run has fewer errors than any before it, so it must lead the board.
                receipt = upload_run(url, tokens[team_index], corpus.build_run_with_errors(50 - team_index))
                after_upload[index].append(page := send_request(url, "GET", BOARD_URL))
                leader = page.body.partition(b"<tbody>")[2].partition(b"</tr>")[0].decode()
                score = json.loads(receipt.body)["run"]["score"]
                stale_count += f">Team {team_index}<" not in leader or f"{score:.4f}" not in leader
    for title, responses in (("", idle), (", just after an upload", after_upload)):
        small_ms, large_ms = map(compute_median_ms, responses)
        measurement = f"{large_ms:.1f} against {small_ms:.1f} ms: {large_ms / small_ms:.2f}x"
        yield f"Board of 500 teams and 20,000 runs, against 50 and 2,000{title}", measurement
    yield "Boards that were stale after an upload", f"{stale_count} of 100"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true", help="use a temporary PostgreSQL, not SQLite")
    parser.add_argument(
        "--only", choices=["uploads", "deadline", "large-deadline", "release", "busy", "board"]
    )
    options, corpus = parser.parse_args(), Corpus()
    with open_site_factory(options.postgresql) as create_site:
        benchmarks = [
            ("uploads", measure_uploads(create_site, corpus)),
            ("deadline", measure_deadline(create_site, corpus, 60)),
            ("deadline", measure_deadline(create_site, corpus, 10)),
            ("large-deadline", measure_deadline(create_site, corpus, 60, 2000)),
            ("release", measure_deadline(create_site, corpus, 60, has_release=True)),
            ("busy", measure_deadline_beside_busy_core(create_site, corpus)),
            ("board", measure_board(create_site, corpus)),
        ]
        rows = (row for name, benchmark in benchmarks if options.only in (None, name) for row in benchmark)
        title = f"Site under load ({'PostgreSQL' if options.postgresql else 'SQLite'}, {WORKERS} workers)"
        print_table(title, ["Work", "Measured"], rows)


if __name__ == "__main__":
    main()
