import hashlib
import json
import stat
from pathlib import Path

import pytest

from leaderboard.client import credentials
from leaderboard.competitions.service import CompetitionSettings, update_settings
from leaderboard.database.transactions import write_transaction
from leaderboard.models import AgreementAcceptance, Run, Token
from leaderboard.runs.service import exclude_run
from scorer.stats.intervals import compute_confidence_intervals
from scorer.task import Task
from tests.leaderboard.factories import PASSWORD, build_run_csv


def write_run_file(content, name="run.csv"):
    Path(name).write_bytes(content)
    return name


def test_login_saves_a_private_token_and_logout_revokes_it(site, member, serve_app, run_command):
    url, email = serve_app(site.app).url, member.user.email
    assert "leaderboard login" in run_command("runs", status=1).stderr
    assert "not logged in" in run_command("runs", "--site", url, status=1).stderr
    assert "is wrong" in run_command("login", url, "--email", email, input="no\n", status=1).stderr
    assert "not know" in run_command("login", url, "--with-token", input="unknown\n", status=1).stderr
    assert not credentials.get_token_path(url).exists()
    output = run_command("login", f"{url}/c/cup/", "--email", email, input=f"{PASSWORD}\n").output
    assert stat.S_IMODE(credentials.get_token_path(url).stat().st_mode) == 0o600
    assert credentials.load_token(url) not in output
    assert "none yet" in run_command("runs").stdout
    run_command("logout")
    assert (site.count_rows(Token), credentials.load_token(url)) == (0, None)


def test_submit_prints_a_receipt_or_every_error(site, organizer, site_server, run_command):
    site.create_phase(organizer)
    invalid_file = write_run_file(
        build_run_csv().replace(b"t04,NOT\n", b"").replace(b"t03,HOF", b"t03,?"), "bad.csv"
    )
    rejection = run_command("submit", invalid_file, "--task", "toy", "--json", status=1)
    assert all(text in rejection.stderr for text in ("t04", "'?'", "Fix:"))
    assert len(json.loads(rejection.stdout)["problems"]) == 2
    assert "No such file" in run_command("submit", "missing.csv", "--task", "toy", status=1).stderr
    check = run_command("submit", write_run_file(build_run_csv()), "--task", "toy", "--check").stdout
    columns = "Read ids from column 1 ('id') and predictions from column 2 ('label')."
    assert ("40 items" in check, columns in check) == (True, True)
    assert (
        "limit is 80"
        in run_command("submit", "run.csv", "--task", "toy", "--check", "--name", "n" * 81, status=1).stderr
    )
    assert site.count_rows(Run) == 0
    receipt = " ".join(run_command("submit", "run.csv", "--task", "toy").stdout.split())
    assert hashlib.sha256(build_run_csv()).hexdigest() in receipt
    assert all(
        text in receipt for text in ("Stored as run 1", "not shown", columns, "Runs left: 4", "00:00 AoE")
    )
    assert "counts once" in run_command("submit", "run.csv", "--task", "toy").stdout
    run_command(
        "submit", write_run_file(build_run_csv([1]), 'සිංහල; "2".csv'), "--task", "toy", "--replace", 1
    )
    assert all(text in run_command("runs").stdout for text in ('සිංහල; "2"', "replaced by run 2"))
    assert json.loads(run_command("tasks", "--json").stdout)[0]["phases"][0]["runs_left"] == 4
    row = " ".join(run_command("tasks").stdout.splitlines()[-1].split())
    assert row.startswith("cup toy blind blind open 4")
    assert "no scores" in run_command("board").stdout
    exclude_run(site.db, organizer, site.db.get(Run, 2), "Trained on the test set")
    assert (
        "does not count" in run_command("submit", write_run_file(build_run_csv([1])), "--task", "toy").stdout
    )


def test_an_oversized_file_is_rejected_with_the_sites_limit(new_site, serve_app, run_command):
    site = new_site(max_run_mb=1)
    organizer, url = site.create_competition(), serve_app(site.app).url
    site.create_phase(organizer)
    credentials.save_token(url, site.create_api_token(site.create_team(organizer, "Owls")))
    assert "1 MiB" in run_command("submit", write_run_file(b"x" * 2**21), "--task", "toy", status=1).stderr


def test_a_baselines_record_describes_only_the_file_that_it_was_written_for(
    site, organizer, site_server, run_command
):
    site.create_phase(organizer)

    def submit_with_record(wrong_indices, record, *options):
        Path("run.csv.json").write_text(json.dumps(record))
        result = run_command(
            "submit", write_run_file(build_run_csv(wrong_indices)), "--task", "toy", "--json", *options
        )
        return json.loads(result.stdout)["run"]["description"]

    def build_record(wrong_indices):
        return {
            "description": "bow-svm: C=1",
            "run_sha256": hashlib.sha256(build_run_csv(wrong_indices)).hexdigest(),
        }

    assert submit_with_record([1], build_record([1])) == "bow-svm: C=1"
    assert submit_with_record([2], build_record([1])) == ""
    assert submit_with_record([3], build_record([3]), "--description", "") == ""
    assert submit_with_record([4], ["another tool's file"]) == ""


def test_download_needs_the_agreement_and_overwrites_nothing(site, organizer, site_server, run_command):
    update_settings(site.db, organizer, CompetitionSettings("The cup", agreement="Research only."))
    site.create_phase(organizer)
    prompt = run_command("download", input="y\n", status=1).stderr
    assert all(text in prompt for text in ("offensive", "Research only.", "--accept-agreement"))
    assert site.count_rows(AgreementAcceptance) == 0
    assert "40 test (no labels)" in run_command("download", "--accept-agreement").stdout
    assert len(Task.open("toy").split("test")) == 40
    Path("toy/train.csv").write_text("mine")
    assert "kept as train.csv.edited" in run_command("download").stdout
    assert (Path("toy/train.csv.edited").read_text(), len(Task.open("toy").split("train"))) == ("mine", 10)
    run_command("download", "--notebook")
    assert json.loads(Path("toy-starter.ipynb").read_bytes())["nbformat"] == 4
    run_command("download", "--sample")
    run_command("download", "--sample", status=1)
    run_command("submit", "toy-sample-run.csv", "--task", "toy", "--check")


def test_a_run_is_shown_saved_and_chosen_by_its_number(site, organizer, member, site_server, run_command):
    phase = site.create_phase(organizer, "live", shows_details=True)
    site.submit_run(site.create_team(organizer, "Larks"), phase, build_run_csv())
    site.submit_run(member, phase, build_run_csv([1]))
    output = run_command("runs", 1, "--choose", "--out", "back.csv").stdout
    assert Path("back.csv").read_bytes() == build_run_csv([1])
    assert "chosen" in output
    assert output.splitlines()[-1].split() == ["NOT", "1.0000", "0.9000", "0.9474", "1", "9"]
    assert not json.loads(run_command("runs", 1, "--unchoose", "--json").stdout)["chosen"]
    assert "no run 2" in run_command("runs", 2, status=1).stderr
    rows = [line.split()[:4] for line in run_command("board").stdout.splitlines()[4:]]
    assert rows == [["1", "Larks", "run", "1.0000"], ["2", "Owls", "run", "0.9352"]]
    low, high = compute_confidence_intervals([[6, 0], [1, 9]])["macro_f1"]
    assert f"[{low:.4f}, {high:.4f}]" in run_command("board", "--intervals", "--search", "owl").stdout


@pytest.mark.parametrize("command", ["board", "board --json", "runs 1", "submit run.csv --task toy"])
def test_control_characters_from_the_site_are_escaped(
    site, organizer, member, site_server, run_command, command
):
    phase = site.create_phase(organizer, "open", max_runs=1)
    run, text = site.submit_run(member, phase, build_run_csv()), "ශ්‍රී \x1b]0;x\x07\x9b2J\u202e"
    with write_transaction(site.db):
        run.name, phase.title, phase.closes_at = text, text, phase.opens_at
    write_run_file(build_run_csv([1]))
    output = run_command(*command.split(), status=int("submit" in command)).output
    assert "ශ්‍රී" in output
    assert not set(output) & set("\x1b\x07\x9b\u202e")
    if "--json" in command:
        assert json.loads(output)["rows"][0]["run"] == text
