import hashlib
import io

import pytest

from leaderboard.competitions.service import CompetitionSettings, update_settings
from leaderboard.models import Run, Token
from leaderboard.phases.service import save_grant
from scorer import score
from scorer.task import Task
from tests.leaderboard.factories import DAY, GOLD, HOUR, PASSWORD, build_run_csv, flip_labels

COMPETITION_PATH, TASK_PATH = "/competitions/cup", "/competitions/cup/tasks/toy"


class ApiClient:
    def __init__(self, site, viewer=None, token=None):
        self.client = site.app.test_client()
        token = token or (viewer and site.create_api_token(viewer))
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def __call__(self, method, path, **options):
        response = self.client.open(f"/api/v1{path}", method=method, headers=self.headers, **options)
        response.get_data()
        response.close()
        return response

    def get(self, path):
        return self("GET", path).json

    def upload_run(self, content, route="runs", **fields):
        return self(
            "POST", f"{TASK_PATH}/{route}", data={"file": (io.BytesIO(content), "mine.csv"), **fields}
        )


@pytest.fixture
def api(site, member):
    return ApiClient(site, member)


def test_a_token_works_from_the_login_until_it_is_revoked(site, member):
    login = {"email": member.user.email, "password": PASSWORD}
    assert ApiClient(site)("POST", "/tokens", json=login | {"password": "wrong"}).status_code == 401
    assert ApiClient(site)("POST", "/tokens", data=login).status_code == 415
    token = ApiClient(site)("POST", "/tokens", json=login).json["token"]
    assert site.db.get(Token, 1).sha256 == hashlib.sha256(token.encode()).hexdigest()
    api = ApiClient(site, token=token)
    assert api.get("/me")["email"] == member.user.email
    assert api("DELETE", "/tokens/current").status_code == 204
    for path in ("/me", "/competitions"):
        rejected = api("GET", path)
        assert (rejected.status_code, rejected.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_a_session_cookie_does_not_authenticate_api_requests(site, organizer, member):
    site.submit_run(member, site.create_phase(organizer), build_run_csv())
    api = ApiClient(site)
    api.client = site.open_browser(organizer).client
    assert api.upload_run(build_run_csv([1])).status_code == 401
    assert api.get(f"{TASK_PATH}/board")["rows"] == []
    with api.client.session_transaction() as session:
        assert ApiClient(site, token=session["login"])("GET", "/me").status_code == 401


def test_a_blind_run_gets_a_receipt_and_no_score_and_counts_once(site, organizer, api):
    site.create_phase(organizer)
    first, repeated = (
        api.upload_run(build_run_csv([1]), name="svm", description="n-grams"),
        api.upload_run(build_run_csv([1])),
    )
    assert (first.status_code, repeated.status_code, site.count_rows(Run)) == (201, 200, 1)
    run = first.json["run"]
    assert repeated.json == first.json | {"is_new": False}
    assert run["sha256"] == hashlib.sha256(build_run_csv([1])).hexdigest()
    assert (run["name"], run["description"], run["score"], run["scores"]) == ("svm", "n-grams", None, {})
    stored_run = api.get(f"{COMPETITION_PATH}/runs/{run['id']}")
    assert stored_run.pop("metrics")["macro_f1"]["higher_is_better"] is True
    assert stored_run == run | {"details": {}}
    assert api("GET", f"{COMPETITION_PATH}/runs/{run['id']}/file").data == build_run_csv([1])
    assert api.get(f"{TASK_PATH}/board")["part"] is None
    assert api("GET", f"{TASK_PATH}/board?part=all").status_code == 403


def test_checks_rejections_and_replacements_use_no_extra_quota(site, organizer, api):
    site.create_phase(organizer, max_runs=1)
    assert api.upload_run(build_run_csv(), "checks").json["items"] == 40
    rejected = api.upload_run(build_run_csv().replace(b"t04,NOT\n", b"").replace(b"t03,HOF", b"t03,?"))
    assert (rejected.status_code, len(rejected.json["problems"])) == (422, 2)
    assert (
        "-F file=@"
        in api("POST", f"{TASK_PATH}/runs", data={"file": "run.csv"}).json["problems"][0]["message"]
    )
    assert [api.upload_run(build_run_csv([index])).status_code for index in (1, 2)] == [201, 409]
    assert api.upload_run(build_run_csv([2]), replaces=1).json["run"]["number"] == 2
    assert [run["state"] for run in api.get(f"{COMPETITION_PATH}/runs?task=toy")["runs"]] == [
        "stands",
        "replaced",
    ]


def test_the_phase_is_required_while_several_are_open(site, organizer, api):
    site.create_phase(organizer)
    site.create_phase(organizer, "open", split="dev")
    assert "Name one: " in api.upload_run(build_run_csv()).json["message"]
    assert api.upload_run(build_run_csv(), phase="blind").json["run"]["phase"] == "blind"
    assert api.upload_run(build_run_csv([1]), "runs?phase=blind").json["run"]["phase"] == "blind"


def test_a_task_reports_the_teams_own_deadline_and_remaining_runs(site, organizer, member, api, clock):
    phase = site.create_phase(organizer, daily_runs=2)
    save_grant(site.db, organizer, phase, member.team, extra_runs=1, closes_at=phase.closes_at + HOUR)
    api.upload_run(build_run_csv())
    (team_phase,), (public_phase,) = (
        api.get(TASK_PATH)["phases"],
        ApiClient(site).get(COMPETITION_PATH)["tasks"][0]["phases"],
    )
    assert (team_phase["deadline"], team_phase["runs_left"], team_phase["runs_left_today"]) == (
        "2030-05-02T13:00:00Z",
        5,
        2,
    )
    assert (public_phase["deadline"], public_phase["runs_used"]) == ("2030-05-02T12:00:00Z", None)
    clock.shift(DAY + HOUR)
    assert api.get(TASK_PATH)["phases"][0]["state"] == "closed"
    assert api.upload_run(build_run_csv([1])).status_code == 409


def test_data_requires_the_agreement_and_omits_test_texts_until_their_phase_opens(
    site, organizer, api, clock
):
    update_settings(site.db, organizer, CompetitionSettings("The cup", agreement="Research only."))
    site.create_phase(organizer, opens=HOUR)
    assert api("GET", f"{TASK_PATH}/data").status_code == 403
    assert (
        api("POST", f"{COMPETITION_PATH}/agreement", json={"checksum": "of other words"}).status_code == 409
    )
    assert api("POST", f"{COMPETITION_PATH}/agreement", json=api.get(f"{COMPETITION_PATH}/agreement")).json[
        "accepted"
    ]
    assert Task.from_zip(api("GET", f"{TASK_PATH}/data").data).split_names == ["train", "dev"]
    assert [split["name"] for split in api.get(TASK_PATH)["splits"]] == ["train", "dev"]
    assert api("GET", f"{TASK_PATH}/sample").status_code == 409
    clock.shift(HOUR)
    assert not Task.from_zip(api("GET", f"{TASK_PATH}/data").data).has_gold("test")
    assert api.upload_run(api("GET", f"{TASK_PATH}/sample").data).status_code == 201


def test_a_live_phase_shows_the_public_part_and_lets_a_team_choose(site, organizer, api):
    phase = site.create_phase(organizer, "live", chosen_runs=1, shows_details=True)
    site.submit_baseline(organizer, phase, build_run_csv([1, 2]))
    first, second = (
        api.upload_run(build_run_csv(wrong_indices)).json["run"] for wrong_indices in ([1, 30], [1, 2, 3])
    )
    assert first["scores"] == {"public": pytest.approx(score(GOLD[:16], flip_labels(GOLD, [1])[:16]).values)}
    chosen = api("PUT", f"{COMPETITION_PATH}/runs/{first['id']}/choice").json
    assert (chosen["chosen"], chosen["details"]["public"]["confusion"]) == (True, [[6, 0], [1, 9]])
    assert api("PUT", f"{COMPETITION_PATH}/runs/{second['id']}/choice").status_code == 409
    assert not api("DELETE", f"{COMPETITION_PATH}/runs/{first['id']}/choice").json["chosen"]
    described = api(
        "PUT", f"{COMPETITION_PATH}/runs/{first['id']}/description", json={"name": "best", "description": ""}
    )
    assert described.json["name"] == "best"
    board = ApiClient(site).get(f"{TASK_PATH}/board?runs=all&per_page=2")
    assert [(row["rank"], row["run"]) for row in board["rows"]] == [(1, "best"), (None, "bow-svm")]
    assert board["page"] == {"number": 1, "pages": 2, "total": 3}
    other_team = ApiClient(site, site.create_team(organizer, "Larks"))
    assert other_team.get(f"{COMPETITION_PATH}/runs")["runs"] == []
    assert {
        other_team("GET", f"{COMPETITION_PATH}/runs/{first['id']}{suffix}").status_code
        for suffix in ("", "/file")
    } == {404}


def test_the_list_has_each_public_competition_once_and_no_other_users_draft(site, organizer, api):
    draft = site.create_competition("draft")
    site.open_browser(draft).post("/c/draft/manage/public", public="no")
    assert [
        (competition["slug"], competition["team"]) for competition in api.get("/competitions")["competitions"]
    ] == [("cup", "Owls")]
    assert api("GET", "/competitions/draft").status_code == 404
    assert ApiClient(site, draft).get("/competitions/draft")["is_organizer"]
