"""Request every route of an application, so that new routes are tested automatically.

A crawl skips only requests that would repeat the code path of an earlier one: a query string whose keys
the route does not read, and further URLs behind a hook that has rejected the user before any view ran.
"""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from itertools import product
from urllib.parse import parse_qs

from flask import Request, request
from sqlalchemy import select
from werkzeug.datastructures import ImmutableMultiDict
from werkzeug.utils import cached_property

from leaderboard.models import Phase, Release
from tests.leaderboard.factories import build_run_csv

# An argument that is not listed gets 1 and, unless it is numeric, the slugs of a task and of each phase.
ROUTE_ARGUMENTS = {
    "competition": ["cup"],
    "task": ["toy", "child"],
    "run_id": [1, 2, 3, 4],
    "secret": ["unknown"],
    "invitation": ["unknown"],
    "slug": ["rules"],
    "filename": ["site.css"],
}
QUERY_STRINGS = [
    "phase=blind&runs=all",
    "phase=live&runs=all&sort=accuracy",
    "phase=open&runs=all&sort=macro_recall&reverse=1",
    "part=private",
    "part=public&q=o",
    "part=all&format=csv",
    "a=1&b=2&run=1",
]
# Random tokens have 32 or 48 hex digits. Checksums and fingerprints have other lengths, and are compared.
# The state behind "Replace the link" is a digest of the team's random invitation code.
RANDOM_TOKEN_PATTERN = re.compile(
    rb'name="csrf_token"[^>]*>|\b[0-9a-f]{48}\b|\b[0-9a-f]{32}\b'
    rb'|name="expected_state"[^>]*>(?=\s*<button[^>]*>Replace the link)'
)
ACCESS_REVOKING_WORDS = ("leave", "withdraw", "logout", "revoke", "token")
VARYING_HEADERS = ("Set-Cookie", "Date", "Expires")
FORM_FIELDS = {"name": "n", "title": "t", "chosen": "yes", "reason": "r", "team": "1", "public": "yes"}
VALID_RUN = build_run_csv([7, 39])
INVALID_RUN = build_run_csv().replace(b"t04,NOT\n", b"").replace(b"t03,HOF", b"t03,?")
UPLOADS = [(INVALID_RUN, "submit", {}), (VALID_RUN, "check", {}), (VALID_RUN, "submit", {})]
TRACE_KEY = "test.trace"  # in the WSGI environ
ALL_KEYS, VIEW_CALLED = object(), object()  # in a trace, beside the query keys that were read


@dataclass(frozen=True)
class CrawlPlan:
    """What to request. The defaults suit the tasks "toy" and "child"."""

    arguments: dict = field(default_factory=dict)  # in addition to ROUTE_ARGUMENTS
    query_strings: tuple = tuple(QUERY_STRINGS)
    list_uploads: Callable = lambda _url: UPLOADS  # each one's content, action and query arguments
    request_pattern: str = ""  # searched in "METHOD URL"


class TracedArguments(ImmutableMultiDict):
    """Adds each key that is looked up to `trace`, and ALL_KEYS for any other kind of access."""

    def __getitem__(self, key):
        self.trace.add(key)
        return super().__getitem__(key)

    def __contains__(self, key):
        self.trace.add(key)
        return super().__contains__(key)

    def __iter__(self):
        self.trace.add(ALL_KEYS)
        return super().__iter__()

    def __len__(self):
        self.trace.add(ALL_KEYS)
        return super().__len__()

    def __getattribute__(self, name):
        if name not in ("trace", "get", "__class__") and (trace := getattr(self, "trace", None)) is not None:
            trace.add(ALL_KEYS)
        return super().__getattribute__(name)


class TracedRequest(Request):
    @cached_property
    def args(self):
        arguments = TracedArguments(Request(self.environ, populate_request=False).args)
        arguments.trace = self.environ.get(TRACE_KEY, set())
        return arguments


def _trace_view(view):
    @wraps(view)
    def call_view(**arguments):
        request.environ.get(TRACE_KEY, set()).add(VIEW_CALLED)
        return view(**arguments)

    return call_view


def list_requests(site, extra_arguments=None):
    """List each method, URL and rule: GET requests first, and those that revoke the user's access last."""
    requests, phase_slugs = [], site.db.scalars(select(Phase.slug).order_by(Phase.id)).all()
    arguments = ROUTE_ARGUMENTS | {
        "phase": phase_slugs,
        "number": [1, 2] if site.count_rows(Release) else [1],
        **(extra_arguments or {}),
    }
    for rule in site.app.url_map.iter_rules():
        choices = {}
        for name in sorted(rule.arguments):
            is_number = re.search(rf"<(id|int)[^:]*:{name}>", rule.rule)
            choices[name] = arguments.get(name, [1] if is_number else ["1", "toy", *phase_slugs])
        combinations = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
        if "phase" in choices:
            combinations.append(
                {name: values[0] for name, values in (choices | {"phase": ["unknown"]}).items()}
            )
        for values in combinations:
            url = rule.build(values)[1]
            requests += [(method, url, rule) for method in sorted(rule.methods - {"HEAD", "OPTIONS"})]
    return sorted(
        requests, key=lambda each: (each[0] != "GET", any(word in each[1] for word in ACCESS_REVOKING_WORDS))
    )


def prepare_crawl(app):
    app.config["WTF_CSRF_ENABLED"] = False
    app.request_class = TracedRequest
    app.view_functions.update({endpoint: _trace_view(view) for endpoint, view in app.view_functions.items()})


def crawl_routes(site, viewer, plan=None):
    """Return the responses to `viewer` (None is anonymous). Call `prepare_crawl` on the app first."""
    client = site.open_browser(viewer).client
    headers = {"Authorization": f"Bearer {site.create_api_token(viewer)}"} if viewer else {}
    responses, rejected_scopes, plan = {}, set(), plan or CrawlPlan()

    def send_request(method, url, attempt=0, **options):
        environ = {TRACE_KEY: (trace := set())}
        with client.open(url, method=method, headers=headers, environ_base=environ, **options) as response:
            stable_headers = [each for each in response.headers if each[0] not in VARYING_HEADERS]
            body = RANDOM_TOKEN_PATTERN.sub(b"", response.data)
        responses[method, url, attempt] = (response.status_code, stable_headers, body)
        return response.status_code, trace

    for method, url, rule in list_requests(site, plan.arguments):
        # One hook guards all routes of an organizer blueprint; test_leaks.py checks that for each of them.
        hook_scope = method, rule.endpoint.partition(".")[0] if "/manage" in url else rule.rule
        if hook_scope in rejected_scopes or not re.search(plan.request_pattern, f"{method} {url}"):
            continue
        if method == "GET":
            status, trace = send_request(method, url)
            for query in plan.query_strings if status == 200 else ():
                if not trace.isdisjoint([ALL_KEYS, *parse_qs(query)]):
                    send_request(method, f"{url}?{query}")
        else:
            for attempt, (content, action, query) in enumerate(plan.list_uploads(url)):
                form = FORM_FIELDS | {"action": action, "file": (io.BytesIO(content), "run.csv")}
                status, trace = send_request(method, url, attempt, data=form, query_string=query)
                if status in (401, 403, 404):
                    break
        if VIEW_CALLED not in trace:
            rejected_scopes.add(hook_scope)
    return responses
