"""Every page and API call, at the usual size and ten times that.

python -m benchmarks.site_pages [--postgresql] [--all] [KIND...]

It walks the route map in one process, so new routes are included. It lists the slowest, or --all.
"""

import argparse
import io
import re
import statistics
import time
from itertools import product

from benchmarks.harness import print_table
from benchmarks.site_setup import (
    SIZES,
    add_questionnaire,
    build_browser_headers,
    open_site_factory,
    populate_site,
)
from benchmarks.typed_corpus import KINDS, create_corpus
from leaderboard.competitions.service import save_page
from leaderboard.releases.service import list_releases
from leaderboard.runs import standings
from leaderboard.tasks.versions import find_staged_version
from leaderboard.teams.agreement import compute_agreement_checksum
from tests.leaderboard.factories import PASSWORD

ROUTE_ARGUMENTS = {
    "competition": "cup",
    "track": "toy",
    "phase": "live",
    "slug": "system",
    "filename": "site.css",
}
QUERY_STRINGS = {
    "boards.show_board": ["runs=all", "runs=all&q=team+4", "runs=all&sort=accuracy", "runs=all&sort=team"],
    "api_boards.show_board": ["runs=all&per_page=1000"],
}
MANAGE_URL, API_URL = "/c/cup/manage", "/api/v1/competitions/cup"
SLOWEST_COUNT = 25


class RouteTimer:
    """`times` has the milliseconds of each route's first request, and the median of its later ones."""

    def __init__(self, site, organizer, member):
        self.site, self.times, self.timed_routes = site, {}, set()
        self.client = site.app.test_client(use_cookies=False)
        self.member, self.organizer = (
            build_browser_headers(site, viewer) | {"Authorization": f"Bearer {site.create_api_token(viewer)}"}
            for viewer in (member, organizer)
        )
        self.arguments = ROUTE_ARGUMENTS | {"invitation": member.team.invitation}
        self.task_slugs = dict.fromkeys(["toy", organizer.competition.tasks[0].slug])
        self.ranked_runs = (0, 0)
        site.app.test_client().get("/c/cup/")  # compiles the templates that every page shares

    def time_request(self, method, url, headers, **body):
        start = time.perf_counter()
        with self.client.open(url, method=method, headers=headers, **body) as response:
            response.get_data()
        return response.status_code, (time.perf_counter() - start) * 1000

    def time_get_routes(self):
        """Request as a team or, if that is forbidden, as an organizer. Each route is timed only once."""
        for rule, task in product(self.site.app.url_map.iter_rules(), self.task_slugs):
            arguments = self.arguments | {"task": task}
            _, path = rule.build({name: arguments.get(name, 1) for name in rule.arguments})
            pair = "a={}&b={}".format(*self.ranked_runs) if path.endswith("compare") else ""
            queries = [pair, *QUERY_STRINGS.get(rule.endpoint, ())]
            if "GET" not in rule.methods or ("GET", rule.rule) in self.timed_routes:
                continue
            for url in (f"{path}?{query}".rstrip("?") for query in queries):
                for headers in (self.member, self.organizer):
                    status, first_ms = self.time_request("GET", url, headers)
                    if status < 400 and (status == 200 or "results" in path):
                        repeat_times = [
                            self.time_request("GET", url, headers)[1]
                            for _ in range(3 if first_ms < 2000 else 1)
                        ]
                        self.times[f"GET {re.sub('[0-9a-f]{32}|a=.*&b=.*', '...', url)}"] = (
                            first_ms,
                            statistics.median(repeat_times),
                        )
                        self.timed_routes.add(("GET", rule.rule))
                        break

    def time_write(self, method, url, headers=None, **body):
        status, milliseconds = self.time_request(method, url, headers or self.organizer, **body)
        assert status < 400, (url, status)
        rule, _ = self.site.app.url_map.bind("").match(url, method, return_rule=True)
        self.timed_routes.add((method, rule.rule))
        self.times[f"{method} {url}"] = milliseconds, None
        self.site.db.expire_all()


def time_all_routes(site, corpus, size):
    organizer, phase, members = populate_site(site, corpus, *size)
    save_page(site.db, organizer, "system", "Systems", "Describe *yours*.")
    add_questionnaire(site, organizer)
    task_url = f"{MANAGE_URL}/tasks/{phase.tasks[0].slug}"
    timer = RouteTimer(site, organizer, members[0])
    member_headers, time_write = timer.member, timer.time_write

    def build_file_body(seed):
        return {"data": {"file": (io.BytesIO(corpus.build_run(seed)), "run.csv")}}

    timer.time_get_routes()
    login = {"email": members[1].user.email, "password": PASSWORD}
    time_write("POST", "/api/v1/tokens", json=login)
    time_write(
        "POST",
        f"{API_URL}/agreement",
        member_headers,
        json={"checksum": compute_agreement_checksum(organizer.competition)},
    )
    time_write("POST", f"{API_URL}/tasks/toy/checks", member_headers, **build_file_body(1))
    time_write("POST", f"{API_URL}/tasks/toy/runs", member_headers, **build_file_body(1))
    time_write("POST", "/c/cup/submit/toy", member_headers, **build_file_body(2))
    time_write(
        "PUT",
        f"{API_URL}/runs/1/description",
        member_headers,
        json={"name": "First", "description": "An SVM"},
    )
    time_write("PUT", f"{API_URL}/runs/1/choice", member_headers)
    time_write("DELETE", f"{API_URL}/runs/1/choice", member_headers)
    time_write("POST", "/c/cup/team", member_headers, data={"name": "Renamed"})
    timer.times["GET /c/cup/board, after a team's edit"] = (
        timer.time_request("GET", "/c/cup/board", member_headers)[1],
        None,
    )
    time_write("POST", f"{MANAGE_URL}/runs/3/exclusion", data={"reason": "A test"})
    time_write("POST", f"{MANAGE_URL}/bundle")
    time_write("POST", f"{MANAGE_URL}/announce", data={"title": "News", "body": "The deadline is near."})
    time_write("POST", f"{MANAGE_URL}/standard-questions")

    correction = {"split": "test", "note": "A bad item", "corrections": f"{corpus.ids[1]},unscored"}
    time_write("POST", f"{task_url}/corrections", data=correction)
    timer.time_get_routes()
    time_write(
        "POST",
        f"{task_url}/staged/apply",
        data={"sha256": find_staged_version(phase.tasks[0]).sha256},
    )

    time_write("POST", f"{MANAGE_URL}/phases/live/close")
    time_write("POST", f"{MANAGE_URL}/results/live/preview")
    checksum = list_releases(site.db, phase)[0].sha256
    time_write("POST", f"{MANAGE_URL}/results/live/release", data={"checksum": checksum, "zone": "UTC"})
    time_write("POST", f"{MANAGE_URL}/results/live/gold", data={"zone": "UTC"})
    timer.ranked_runs = [
        entry.run_id for entry in standings.get_final_standings(site.db, phase, phase.tasks[0]).best_entries
    ]
    timer.time_get_routes()
    time_write("POST", f"{MANAGE_URL}/results/live/1/runs.zip")
    time_write("POST", f"{MANAGE_URL}/static-site.zip")
    time_write("DELETE", "/api/v1/tokens/current", member_headers)
    return timer


def print_results(kind, usual, large, row_count):
    def format_cells(timer, name):
        return [
            "" if milliseconds is None else f"{milliseconds:,.0f}"
            for milliseconds in timer.times.get(name, (None, None))
        ]

    names = sorted(
        large.times, key=lambda name: -max(milliseconds or 0 for milliseconds in large.times[name])
    )
    rows = [[name, *format_cells(usual, name), *format_cells(large, name)] for name in names[:row_count]]
    header = ["Request", "Usual, first", "Usual, again", "Ten times, first", "Ten times, again"]
    print_table(f"{kind}: milliseconds, with (teams, runs) of {SIZES[0]} and {SIZES[1]}", header, rows)
    for title, timer in (("the usual size", usual), ("ten times", large)):
        repeat_times = [milliseconds for _, milliseconds in timer.times.values() if milliseconds is not None]
        fast_count, median = (
            sum(milliseconds < 50 for milliseconds in repeat_times),
            statistics.median(repeat_times),
        )
        print(
            f"\nAt {title}, {fast_count} of {len(repeat_times)} reads take under 50 ms (median {median:.1f})."
        )
    routes = {(method, rule.rule) for rule in large.site.app.url_map.iter_rules() for method in rule.methods}
    untimed = sorted(route for route in routes - large.timed_routes if route[0] not in ("HEAD", "OPTIONS"))
    forms = [rule for method, rule in untimed if method == "POST" and not rule.startswith("/api/")]
    others = [" ".join(route) for route in untimed if route[0] != "POST" or route[1] not in forms]
    print(f"\nNot timed: the posting of {len(forms)} other forms; {', '.join(others)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", choices=KINDS, help="task types, or a track; by default all")
    parser.add_argument("--postgresql", action="store_true", help="use a temporary PostgreSQL, not SQLite")
    parser.add_argument("--all", action="store_true", help=f"list all, not only the {SLOWEST_COUNT} slowest")
    options = parser.parse_args()
    for kind in options.kinds or KINDS:
        with open_site_factory(options.postgresql) as create_site:
            usual, large = (time_all_routes(create_site(), create_corpus(kind), size) for size in SIZES)
        print_results(kind, usual, large, None if options.all else SLOWEST_COUNT)


if __name__ == "__main__":
    main()
