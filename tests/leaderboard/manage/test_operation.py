import re
from pathlib import Path

from leaderboard.models import Run
from scorer.tables import read_table, write_csv
from tests.leaderboard.factories import DAY, GOLD, HOUR, IDS, build_run_csv, create_toy_task
from tests.leaderboard.manage.conftest import ManageRunner


def get_scores(manage):
    return {run["team"]: run["score"] for run in manage.run_json("runs list cup")}


def test_a_correction_changes_nothing_until_the_previewed_version_is_applied(site, organizer, member, manage):
    phase = site.create_phase(organizer)
    site.submit_run(member, phase, build_run_csv([1, 2]))
    site.submit_run(site.create_team(organizer, "Larks"), phase, build_run_csv())
    before = get_scores(manage)
    Path("first.csv").write_text("t01,HOF\n")
    Path("second.csv").write_bytes(b"\xef\xbb\xbfwhy;label;id\r\nslur;HOF;t01\r\nempty;unscored;t02\r\n")
    first, second = (manage(f"tasks correct cup toy {name}.csv --note Typos") for name in ("first", "second"))
    assert re.search(r"Owls +2 +1 +0\.9\d+ +1\.0000", second)
    assert get_scores(manage) == before
    stale, current = (re.search(r"leaderboard manage (.*)", output)[1] for output in (first, second))
    assert "Another version" in manage(stale, status=1)
    manage("tasks apply cup toy", input="n\n", status=1)
    assert "Rescored: 2 runs" in manage(current)
    assert get_scores(manage)["Owls"] == 1 > get_scores(manage)["Larks"]


def test_test_texts_and_then_their_gold_arrive_after_the_training_data(site, manage, clock):
    organizer = site.create_competition(tasks=[create_toy_task(splits=("train",))])
    texts = create_toy_task().split("test").texts
    Path("texts.csv").write_bytes(write_csv(["id", "post"], zip(IDS, texts, strict=True)))
    Path("gold.csv").write_bytes(write_csv(["id", "label"], zip(IDS, GOLD, strict=True)))
    assert "held for toy" in manage("phases add cup final --closes '2030-06-01 00:00'")
    assert "no labels yet" in manage("tasks split cup toy texts.csv --split test --text post --id id --apply")
    site.submit_run(site.create_team(organizer, "Owls"), organizer.get_phase("final"), build_run_csv())
    assert get_scores(manage) == {"Owls": None}
    manage("tasks gold cup toy gold.csv --apply --override 'Toy data.'")
    assert get_scores(manage) == {"Owls": 1}
    assert "predicted from the ids" in manage("tasks audit cup", status=1)  # every third item is HOF
    create_toy_task(title="New").save("new")
    manage("tasks update cup toy new --note 'More training data'")
    assert manage.run_json("tasks list cup")[0]["has_staged_version"]
    manage("tasks discard cup toy")
    assert "no staged version" in manage("tasks preview cup toy", status=1)


def test_runs_are_entered_after_the_deadline_excluded_and_reinstated(site, organizer, member, manage, clock):
    site.create_phase(organizer, max_runs=1)
    site.create_phase(organizer, "open", split="dev", closes=None)
    clock.shift(HOUR)
    manage("phases close cup blind")
    for index in range(3):
        Path(f"{index}.csv").write_bytes(build_run_csv([index]))
    assert "--phase: blind, open" in manage("runs baseline cup 0.csv --task toy", status=1)
    assert "macro_f1 0.97" in manage("runs baseline cup 0.csv --task toy --phase blind --name svm")
    manage("runs enter cup 1.csv --team owls --task toy --phase blind")
    assert "no runs left" in manage("runs enter cup 2.csv --team owls --task toy --phase blind", status=1)
    manage("runs exclude cup 2 --reason 'Trained on the test set'")
    assert [run["state"] for run in manage.run_json("runs list cup --team Owls")] == ["excluded"]
    manage("runs reinstate cup 2")
    assert site.db.get(Run, 2).is_active
    manage("runs scores cup --out scores.csv")
    assert read_table(Path("scores.csv")).get_column("all_accuracy") == ["0.975", "0.975"]
    manage("runs export cup 2 --out back.csv")
    assert Path("back.csv").read_bytes() == build_run_csv([1])
    assert "Only a baseline" in manage("runs delete cup 2 --yes", status=1)
    manage("runs delete cup 1 --yes")
    assert list(get_scores(manage)) == ["Owls"]
    site.create_competition("other")
    assert "no such run" in manage("runs exclude other 2 --reason No", status=1)


def test_teams_are_approved_extended_listed_and_mailed(new_site, mailbox, clock, tmp_path):
    site = new_site(**mailbox.build_smtp_settings())
    manage, organizer = ManageRunner(site), site.create_competition(registration="approval")
    phase, owls, _ = (
        site.create_phase(organizer),
        site.create_team(organizer, "Owls"),
        site.create_team(organizer, "=Larks"),
    )
    assert "no team Crows" in manage("teams approve cup Owls Crows", status=1)
    assert {team["status"] for team in manage.run_json("teams list cup")} == {"pending"}
    manage("teams approve cup owls =larks")
    manage("teams grant cup Owls blind --until '2030-05-03 12:00'")
    manage("teams grant cup Owls blind --runs 2")
    assert [(grant.extra_runs, grant.closes_at) for grant in phase.grants] == [(2, phase.closes_at + DAY)]
    manage("teams disqualify cup =Larks --reason 'Two accounts'")
    manage(f"teams roster cup --out {tmp_path / 'roster.csv'}")
    assert read_table(tmp_path / "roster.csv").get_column("team") == ["'=Larks", "Owls"]
    (tmp_path / "mail.txt").write_text("One day left.")
    assert "1 person" in manage(f"teams mail cup {tmp_path / 'mail.txt'} --subject Deadline")
    assert "One day left." in mailbox.get_messages(owls.user.email)[-1].get_content()
    manage(f"teams remove-member cup Owls {owls.user.email}")
    assert owls.team.members == []


def test_a_late_team_is_added_renamed_and_joined_after_registration_has_closed(site, organizer, manage):
    manage("competitions settings cup --registration closed")
    manage("teams add cup Crows --affiliation 'A university'")
    manage("teams edit cup crows --name Ravens")
    site.open_browser(site.create_user("ada")).post(
        re.search(r"/c/cup/\S+", manage("teams invite cup Ravens"))[0]
    )
    assert manage.run_json("teams list cup") == [
        {"name": "Ravens", "affiliation": "A university", "status": "approved", "members": 1, "runs": 0}
    ]


def test_results_and_gold_are_scheduled_cancelled_and_released(site, organizer, member, manage, clock):
    def list_states():
        return [(row["state"], row["gold_at"]) for row in manage.run_json("results list cup")]

    site.submit_run(member, site.create_phase(organizer), build_run_csv([1]))
    clock.shift(2 * DAY)
    assert "Owls" in manage("results preview cup blind")
    manage("results discard cup blind")
    assert list_states() == []
    assert "cannot be undone" in manage("results release cup blind", status=1, input="n\n")
    assert list_states() == []
    prompt = manage("results release cup blind --at '2031-01-01 00:00'", input="y\n")
    assert "1 Jan 2031, 00:00 UTC. Until then" in prompt and "cannot be undone" not in prompt
    assert list_states() == [("scheduled", None)]
    manage("results cancel cup blind")
    assert list_states() == [("preview", None)]
    assert "/c/cup/results/blind/1" in manage("results release cup blind --yes")
    assert "the gold of" in manage("results gold cup blind", status=1, input="n\n")
    assert list_states() == [("shown", None)]
    manage("results gold cup blind --at '2031-01-01 00:00' --yes")
    assert list_states() == [("shown", "2031-01-01T00:00:00+00:00")]
    manage("results cancel cup blind --gold")
    assert list_states() == [("shown", None)]
    manage("results withdraw cup owls")
    assert manage.run_json("teams list cup")[0]["status"] == "withdrawn"
    manage("results withdraw cup owls --undo")
    assert manage.run_json("teams list cup")[0]["status"] == "approved"
