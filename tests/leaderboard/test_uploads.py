"""Uploading a run: receipts, retries, quotas, deadlines and replacements."""

import hashlib

import pytest

from leaderboard.core.errors import Conflict
from leaderboard.models import Run, RunContent, Score
from leaderboard.phases.service import save_grant
from leaderboard.runs import uploads
from leaderboard.tasks import versions
from tests.leaderboard.factories import DAY, GOLD, HOUR, IDS, build_run_csv, create_toy_task, flip_labels

SUBMIT_URL = "/c/cup/submit/toy"


def test_a_valid_file_gets_a_receipt_and_comes_back_byte_for_byte(site, organizer, member):
    site.create_phase(organizer)
    content = b"\xef\xbb\xbf" + build_run_csv().replace(b"\n", b"\r\n")
    browser = site.open_browser(member)
    receipt = browser.post(SUBMIT_URL, file=content, name="first", description="An SVM")
    assert "valid and stored" in receipt.text
    assert hashlib.sha256(content).hexdigest() in receipt.text
    assert "1 May 2030, 12:00 UTC" in receipt.text
    assert browser.get(f"{receipt.path}/file").response.data == content


def test_an_invalid_file_is_rejected_with_its_line_and_cause(site, organizer, member):
    site.create_phase(organizer, max_runs=1)
    browser = site.open_browser(member)
    rejection = browser.post(SUBMIT_URL, file=build_run_csv().replace(b"t04,NOT", b"t04,MAYBE"))
    assert rejection.status == 422
    assert "line 6" in rejection.text.lower()
    assert "MAYBE" in rejection.text
    assert [site.count_rows(model) for model in (Run, RunContent, Score)] == [0, 0, 0]
    assert "valid and stored" in browser.post(SUBMIT_URL, file=build_run_csv()).text


def test_check_only_stores_nothing(site, organizer, member):
    site.create_phase(organizer)
    assert (
        "labels all 40 items"
        in site.open_browser(member).post(SUBMIT_URL, file=build_run_csv(), action="check").text
    )
    assert site.count_rows(Run) == 0


def test_the_sample_file_is_a_valid_run(site, organizer, member):
    site.create_phase(organizer)
    browser = site.open_browser(member)
    sample = browser.get("/c/cup/data/toy/blind/sample.csv").response.data
    assert "valid and stored" in browser.post(SUBMIT_URL, file=sample).text


def test_a_retry_is_one_run_even_with_the_quota_spent_and_the_deadline_past(site, clock, organizer, member):
    site.create_phase(organizer, max_runs=1)
    browser = site.open_browser(member)
    first = browser.post(SUBMIT_URL, file=build_run_csv())
    assert browser.post(SUBMIT_URL, file=build_run_csv()).path == first.path
    clock.shift(2 * DAY)
    assert browser.post(SUBMIT_URL, file=build_run_csv()).path == first.path
    assert site.count_rows(Run) == 1


def test_the_quota_is_the_teams_and_a_grant_raises_it(site, organizer, member):
    phase = site.create_phase(organizer, max_runs=2)
    site.submit_run(member, phase, build_run_csv([0]))
    site.submit_run(member, phase, build_run_csv([1]))
    with pytest.raises(Conflict, match="no runs left"):
        site.submit_run(member, phase, build_run_csv([2]))
    save_grant(site.db, organizer, phase, member.team, extra_runs=1)
    assert site.submit_run(member, phase, build_run_csv([2])).number == 3
    assert site.submit_run(site.create_team(organizer, "Larks"), phase, build_run_csv([2])).number == 1


def test_the_daily_quota_starts_again_at_midnight_utc(site, clock, organizer, member):
    phase = site.create_phase(organizer, "live", daily_runs=1, closes=3 * DAY)
    site.submit_run(member, phase, build_run_csv([0]))
    clock.shift(11 * HOUR)
    with pytest.raises(Conflict, match="today's runs"):
        site.submit_run(member, phase, build_run_csv([1]))
    clock.shift(HOUR)
    assert site.submit_run(member, phase, build_run_csv([1])).number == 2


def test_the_arrival_of_the_request_decides_lateness(site, clock, organizer, member):
    phase = site.create_phase(organizer)
    in_time = phase.closes_at - HOUR / 3600
    clock.move_to(phase.closes_at + HOUR / 60)
    assert site.submit_run(member, phase, build_run_csv([0]), arrived_at=in_time).received_at == in_time
    with pytest.raises(Conflict, match="closed on 2 May 2030, 12:00 UTC"):
        site.submit_run(member, phase, build_run_csv([1]), arrived_at=phase.closes_at)


def test_a_request_held_open_long_past_the_deadline_is_late(site, clock, organizer, member):
    phase = site.create_phase(organizer)
    clock.move_to(phase.closes_at + HOUR)
    with pytest.raises(Conflict, match="closed"):
        site.submit_run(member, phase, build_run_csv(), arrived_at=phase.closes_at - HOUR / 60)


def test_an_extension_applies_only_to_its_team(site, clock, organizer, member):
    phase, rival = site.create_phase(organizer), site.create_team(organizer, "Larks")
    save_grant(site.db, organizer, phase, member.team, closes_at=phase.closes_at + DAY)
    clock.shift(DAY + HOUR)
    assert "valid and stored" in site.open_browser(member).post(SUBMIT_URL, file=build_run_csv()).text
    assert site.open_browser(rival).post(SUBMIT_URL, file=build_run_csv()).status == 409


def test_a_replaced_blind_run_is_kept_costs_nothing_and_no_longer_counts(site, organizer, member):
    phase = site.create_phase(organizer, max_runs=1)
    mistaken = site.submit_run(member, phase, build_run_csv(), name="mistaken")
    browser = site.open_browser(member)
    for _ in range(2):
        assert (
            browser.post(
                f"/c/cup/runs/{mistaken.id}/replacement", file=build_run_csv([3]), name="meant"
            ).status
            == 200
        )
    assert site.count_rows(Run) == 2
    assert browser.get(f"/c/cup/runs/{mistaken.id}/file").response.data == build_run_csv()
    assert [row[1] for row in site.open_browser(organizer).get("/c/cup/board?runs=all").rows] == [
        "Owls meant"
    ]
    assert browser.post(f"/c/cup/runs/{mistaken.id}/replacement", file=build_run_csv([4])).status == 409
    assert browser.post(SUBMIT_URL, file=build_run_csv([5])).status == 409


def test_a_run_whose_score_was_seen_cannot_be_replaced(site, organizer, member):
    phase = site.create_phase(organizer, "live")
    site.submit_run(member, phase, build_run_csv())
    with pytest.raises(Conflict, match="only in a blind phase"):
        site.submit_run(member, phase, build_run_csv([1]), replaces=1)


def test_no_item_id_is_disclosed_before_the_phase_opens(site, organizer, member):
    site.create_phase(organizer, opens=HOUR)
    browser = site.open_browser(member)
    for action in ("check", "submit"):
        response = browser.post(SUBMIT_URL, file=b"id,label\nx,HOF\n", action=action)
        assert response.status == 409
        assert IDS[0] not in response.text
    assert browser.get("/c/cup/data/toy/blind/sample.csv").status == 409


def test_a_team_reads_only_its_own_runs(site, organizer, member):
    run = site.submit_run(member, site.create_phase(organizer, "open"), build_run_csv())
    rival = site.open_browser(site.create_team(organizer, "Larks"))
    assert [rival.get(f"/c/cup/runs/{run.id}{suffix}").status for suffix in ("", "/file")] == [404, 404]


def test_an_oversized_file_is_rejected_with_the_limit(new_site, clock):
    site = new_site(max_run_mb=1)
    organizer = site.create_competition()
    site.create_phase(organizer)
    response = site.open_browser(site.create_team(organizer, "Owls")).post(SUBMIT_URL, file=b"x" * (2 << 20))
    assert (response.status, "limit of 1 MiB" in response.text) == (413, True)


def test_an_organizer_enters_a_late_run_for_a_team_within_its_quota(site, clock, organizer, member):
    site.create_phase(organizer, max_runs=1)
    clock.shift(2 * DAY)
    browser, fields = site.open_browser(organizer), {"task_and_phase": "toy/blind", "team": member.team.id}
    assert (
        "Sent by The organizers" in browser.post("/c/cup/manage/new-run", file=build_run_csv(), **fields).text
    )
    assert browser.post("/c/cup/manage/new-run", file=build_run_csv([1]), **fields).status == 409
    assert "for Owls" in browser.get("/c/cup/manage/log").text
    assert len(site.open_browser(member).get("/c/cup/runs").rows) == 1


def test_a_gold_correction_during_scoring_is_not_missed(site, organizer, member, monkeypatch):
    phase = site.create_phase(organizer, "open")
    task, score = phase.tasks[0], uploads._score_upload
    staged = versions.stage_version(
        site.db, organizer, task, create_toy_task(gold=flip_labels(GOLD, range(10))), "fix"
    )

    def score_then_correct(*arguments):
        monkeypatch.setattr(uploads, "_score_upload", score)
        scores = score(*arguments)
        versions.apply_staged_version(site.db, organizer, task, staged.sha256)
        return scores

    monkeypatch.setattr(uploads, "_score_upload", score_then_correct)
    assert "Accuracy 0.7500" in site.open_browser(member).post(SUBMIT_URL, file=build_run_csv()).text
