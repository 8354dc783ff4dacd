"""The participant's client. Its methods take the name of a task or track, and return the API's JSON."""

import getpass
import hashlib
import json
import logging
import platform
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Self
from urllib.parse import quote

from leaderboard.client import credentials
from leaderboard.client.connection import Json
from leaderboard.client.errors import Refused, Unreachable
from leaderboard.client.run_files import RunSource, read_recorded_description, read_run
from leaderboard.client.sanitizing import sanitize_text
from leaderboard.client.task_lookup import get_competition, resolve_competition, resolve_task
lazy from leaderboard.client.connection import Connection, drop_none
lazy from leaderboard.client.task_directory import DirectoryChanges, unzip_download, write_task_directory

RETRY_DELAYS = (0.5, 1, 2, 4, 8)  # seconds before each retry of a request that got no response

log = logging.getLogger(__name__)


class Client:
    """`site` defaults to PODIUM_SITE or the site of the latest login, and `token` to the saved one.

    `competition` is needed only if several of your competitions have a task of the same name.
    """

    def __init__(
        self,
        site: str | None = None,
        token: str | None = None,
        *,
        competition: str | None = None,
        retry_delays: Sequence[float] = RETRY_DELAYS,
    ) -> None:
        self.site = credentials.resolve_site(site)
        self.competition = competition
        self._token = credentials.get_token(self.site) if token is None else token.strip()
        self._api = Connection(self.site, self._token, retry_delays)

    def __repr__(self) -> str:
        return f"Client({self.site!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._api.close()

    @classmethod
    def log_in(cls, site: str, email: str, password: str | None = None, *, remember: bool = True) -> Self:
        """Get a token, prompting for `password` if it is None. `remember` saves it for `Client()`."""
        with cls(site, token="") as anonymous:
            if anonymous.site.startswith("http:") and not credentials.is_loopback(anonymous.site):
                log.warning("%s does not use https, so others on the network can read your login.", site)
            login = {"email": email, "password": getpass.getpass() if password is None else password}
            login["name"] = f"Client on {platform.node()}"[:80]
            token = anonymous._api.request_json("POST", "/tokens", json=login, retry=False)["token"]
        client = cls(site, token)
        if remember:
            client.save_token()
        return client

    def save_token(self) -> None:
        """Save the token in a file that only you can read."""
        credentials.save_token(self.site, self._token)

    def log_out(self) -> None:
        """Revoke the token, then delete it from this machine."""
        try:
            self._api.request("DELETE", "/tokens/current")
        except Refused as rejection:
            if rejection.status != 401:  # it was revoked already
                raise
        if credentials.load_token(self.site) == self._token:
            credentials.delete_token(self.site)

    def me(self) -> Json:
        return self._api.get_json("/me")

    def competitions(self) -> list[Json]:
        return self._api.get_json("/competitions")["competitions"]

    def tasks(self) -> list[Json]:
        """The tasks of your competitions, or of all if you have no team, each with its phases.

        A task whose "track" is set takes runs only as part of that track.
        """
        competitions = self.competitions()
        if self.competition:
            competitions = [get_competition(competitions, self.competition)]
        competitions = [competition for competition in competitions if competition["team"]] or competitions
        paths = [_build_path(competition["slug"]) for competition in competitions]
        return [task for path in paths for task in self._api.get_json(path)["tasks"]]

    def task(self, task: str | None = None) -> Json:
        """A task or track, with your deadline and the runs left in each phase. The only one needs no name."""
        return self._api.get_json(self._get_task_path(task))

    def agreement(self, task: str | None = None) -> Json:
        """The data agreement of the task's competition."""
        return self._api.get_json(_build_path(self._resolve_task(task)[0], "agreement"))

    def accept(self, agreement: Json) -> None:
        """Accept the text that `Client.agreement` returned."""
        path = _build_path(agreement["competition"], "agreement")
        self._api.request_json("POST", path, json={"checksum": agreement["checksum"]})

    def download(self, task: str | None, folder: str | PathLike[str]) -> Path:
        """Write the splits released so far to the directory `folder`, or update an earlier download there.

        Your own files stay. A task file that you edited is renamed to NAME.edited, with a warning.
        """
        for name, backup in self.update_directory(task, folder).backups.items():
            log.warning(sanitize_text(f"Your version of {name} in {folder} is kept as {backup}."))
        return Path(folder)

    def update_directory(self, task: str | None, directory: str | PathLike[str]) -> DirectoryChanges:
        """Like `download`, but return which files were added, updated, removed and renamed."""
        competition, slug = self._resolve_task(task)
        files = unzip_download(self._api.get_bytes(_build_path(competition, "tasks", slug, "data")))
        return write_task_directory(files, Path(directory), f"{competition}/{slug}")

    def fetch_notebook(self, task: str | None = None) -> bytes:
        """The starter notebook, as the content of an .ipynb file."""
        return self._api.get_bytes(f"{self._get_task_path(task)}/notebook")

    def sample(self, task: str | None = None, *, phase: str | None = None) -> bytes:
        """A valid RUN file."""
        return self._api.get_bytes(f"{self._get_task_path(task)}/sample", phase=phase)

    def check(
        self,
        run: RunSource,
        task: str,
        *,
        phase: str | None = None,
        name: str | None = None,
        description: str | None = None,
        replace: int | None = None,
        answers: Mapping[str, str] | None = None,
    ) -> Json:
        """Run every check of `submit` on the site, without storing the run or using quota."""
        path = self._get_task_path(task)
        files = {"file": read_run(run, self._api.get_json(path))}
        fields = _build_fields(answers, phase=phase, name=name, description=description, replaces=replace)
        return self._api.request_json("POST", f"{path}/checks", files=files, data=fields)

    def submit(
        self,
        run: RunSource,
        task: str,
        *,
        phase: str | None = None,
        name: str | None = None,
        description: str | None = None,
        replace: int | None = None,
        answers: Mapping[str, str] | None = None,
    ) -> Json:
        """Submit a run, and return its receipt after verifying the receipt's SHA-256.

        For a track, `run` may also be a directory of files, or a dict with a run for each task's name.
        If `description` is None, a file that `baselines run` wrote gets the one in its RUN.json.
        """
        path = self._get_task_path(task)
        task_json = self._api.get_json(path)
        file_name, content = read_run(run, task_json)
        if description is None and isinstance(run, str | PathLike):
            description = read_recorded_description(run, content)
        phase = phase or _find_only_open_phase(task_json)  # a retry must not be stored in the next phase
        fields = _build_fields(answers, phase=phase, name=name, description=description, replaces=replace)
        try:
            receipt = self._api.request_json(
                "POST", f"{path}/runs", files={"file": (file_name, content)}, data=fields
            )
        except Unreachable as error:
            instruction = f"Send it again, to the phase {phase}" if phase else "Send it again"
            advice = f"The run may or may not be stored. {instruction}: it counts once."
            raise Unreachable(f"{error.summary} {advice}") from error
        stored = receipt["run"]
        if stored["sha256"] != hashlib.sha256(content).hexdigest():
            raise Unreachable(
                f"The site stored other bytes than those sent, as run {stored['number']}: its SHA-256 is "
                f"{stored['sha256']}. Replace that run, or tell the organizers."
            )
        return receipt

    def runs(self, task: str | None = None, *, phase: str | None = None) -> list[Json]:
        """Your team's runs, newest first: of one task, or of all your competitions."""
        if task:
            competitions = [self._resolve_task(task)[0]]
        elif self.competition:
            competitions = [self.competition]
        else:
            self.me()  # without a token, an empty list would be mistaken for "no runs"
            competitions = [competition["slug"] for competition in self.competitions() if competition["team"]]
        query = {"task": task and task.lower(), "phase": phase}
        paths = [_build_path(competition, "runs") for competition in competitions]
        return [run for path in paths for run in self._api.fetch_all_pages(path, "runs", **query)["runs"]]

    def details(self, run: Json) -> Json:
        """A run from `runs` or a receipt, with per-class scores if the phase shows them."""
        return self._api.get_json(_build_run_path(run))

    def file(self, run: Json) -> bytes:
        content = self._api.get_bytes(f"{_build_run_path(run)}/file")
        if hashlib.sha256(content).hexdigest() != run["sha256"]:
            raise Unreachable("The downloaded file does not match the run's SHA-256. Try again.")
        return content

    def choose(self, run: Json, chosen: bool = True) -> Json:
        """Set whether a run counts, in a phase that ranks teams by their chosen runs."""
        return self._api.request_json("PUT" if chosen else "DELETE", f"{_build_run_path(run)}/choice")

    def board(
        self,
        task: str | None = None,
        *,
        phase: str | None = None,
        all_runs: bool = False,
        part: str | None = None,
        search: str | None = None,
        intervals: bool = False,
        category: str | None = None,
        slice: str | None = None,
    ) -> Json:
        """The whole leaderboard, best first. Its "part" is None while the phase shows no scores."""
        path, runs = f"{self._get_task_path(task)}/board", "all" if all_runs else "best"
        return self._api.fetch_all_pages(
            path,
            "rows",
            phase=phase,
            runs=runs,
            part=part,
            q=search,
            intervals=intervals,
            category=category,
            slice=slice,
        )

    def results(
        self, task: str | None = None, *, phase: str | None = None, category: str | None = None
    ) -> Json:
        """The official results, once they are released."""
        return self._api.fetch_all_pages(
            f"{self._get_task_path(task)}/results", "rows", phase=phase, category=category
        )

    def fetch_questions(self, run: Json | None = None, *, task: str | None = None) -> list[Json]:
        """The questions about teams and runs. `run` or `task` selects one of several competitions."""
        return self._api.get_json(_build_path(self._get_competition_slug(run, task), "questions"))[
            "questions"
        ]

    def fetch_answers(self, run: Json | None = None, *, task: str | None = None) -> Json:
        """Your answers about `run`, or else about your team, and the required ones that are missing."""
        return self._api.get_json(self._get_answers_path(run, task))

    def save_answers(
        self, answers: Mapping[str, str], run: Json | None = None, *, task: str | None = None
    ) -> Json:
        """Answer questions by their slugs, about `run` or else about your team. Other answers are kept."""
        return self._api.request_json(
            "PATCH", self._get_answers_path(run, task), json={"answers": dict(answers)}
        )

    def fetch_baseline_data(self, task: str, *, phase: str) -> bytes:
        """For organizers: the zip that teams have during `phase`, even before it opens."""
        return self._api.get_bytes(f"{self._get_task_path(task)}/baselines/data", phase=phase)

    def enter_baseline(
        self, run: RunSource, task: str, *, phase: str, name: str, description: str = ""
    ) -> Json:
        """For organizers: enter a run as a baseline, whatever the phase's dates, and return its receipt."""
        path = self._get_task_path(task)
        files = {"file": read_run(run, self._api.get_json(path))}
        fields = {"phase": phase, "name": name, "description": description}
        return self._api.request_json("POST", f"{path}/baselines", files=files, data=fields)

    def _resolve_task(self, task: str | None) -> tuple[str, str]:
        if self.competition and task:
            return self.competition, task.lower()
        return resolve_task(self.competitions(), self.competition, task)

    def _get_task_path(self, task: str | None) -> str:
        competition, task = self._resolve_task(task)
        return _build_path(competition, "tasks", task)

    def _get_competition_slug(self, run: Json | None, task: str | None) -> str:
        if run:
            return run["competition"]
        return (
            self._resolve_task(task)[0]
            if task
            else self.competition or resolve_competition(self.competitions())
        )

    def _get_answers_path(self, run: Json | None, task: str | None) -> str:
        owner_path = (
            _build_run_path(run) if run else _build_path(self._get_competition_slug(run, task), "team")
        )
        return f"{owner_path}/answers"


def _find_only_open_phase(task: Json) -> str | None:
    open_slugs = [phase["slug"] for phase in task["phases"] if phase["state"] == "open"]
    return open_slugs[0] if len(open_slugs) == 1 else None  # otherwise the site reports the error


def _build_fields(answers: Mapping[str, str] | None, **fields: object) -> Json:
    return drop_none(fields | {"answers": json.dumps(dict(answers)) if answers else None})


def _build_path(competition: str, *segments: str) -> str:
    return "/competitions/" + "/".join(
        quote(part, safe="", errors="replace") for part in (competition, *segments)
    )


def _build_run_path(run: Json) -> str:
    return _build_path(run["competition"], "runs", str(run["id"]))
