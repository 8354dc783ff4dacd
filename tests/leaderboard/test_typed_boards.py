"""Boards of every task type, of slices and of tracks, as pages, JSON and CSV."""

import csv
import io

import pytest

from leaderboard.boards import service
from leaderboard.policy import visibility
from scorer.errors import InputError
from scorer.runs import write_run
from scorer.stats.gold_scoring import build_task_evaluator
from tests.leaderboard.factories import HOUR, IDS, build_run_csv
from tests.leaderboard.task_factories import (
    TASK_TYPES,
    build_track_zip,
    build_typed_run,
    create_toy_track,
    create_typed_task,
    predict_cells,
)

API_URL = "/api/v1/competitions/cup/tasks"
on_sqlite = pytest.mark.parametrize("new_settings", ["sqlite"], indirect=True)


def read_csv(page):
    return list(csv.DictReader(io.StringIO(page.response.data.decode("utf-8-sig"))))


@on_sqlite
def test_each_task_type_lists_the_better_run_first_everywhere(site, clock):
    tasks = [create_typed_task(name, name) for name in TASK_TYPES] + [
        create_typed_task("regression", "rmse", metric="rmse")
    ]
    organizer = site.create_competition(tasks=tasks)
    phase, browser = site.create_phase(organizer, "open"), site.open_browser()
    members = {name: site.create_team(organizer, name) for name in ("=Worse", "Better")}
    for directory, task in zip(tasks, phase.tasks, strict=True):
        for name, wrong_indices in {"=Worse": range(20), "Better": [1, 2]}.items():
            site.submit_run(members[name], phase, build_typed_run(directory, wrong_indices), task)
            clock.shift(HOUR)
        gold = directory.gold("test")
        predictions = directory.info.bound_type.parse_cells(
            predict_cells(directory, [1, 2]), gold.items.texts
        )
        evaluator, metric = build_task_evaluator(gold, None), task.official_metric
        score, interval = (
            evaluator.score(predictions).values[metric.name],
            evaluator.compute_intervals(predictions, metrics=[metric.name])[metric.name],
        )

        page = browser.get(f"/c/cup/board/{task.slug}?sort={metric.name}")
        assert page.rows[0][:3] == ["1", "Better run", f"{score:.4f}"]
        heading = page.html.select_one("[aria-sort]")
        assert (heading.text.strip(), heading["aria-sort"] == "descending") == (
            metric.title,
            metric.higher_is_better,
        )
        better_x, worse_x = (float(dot["cx"][:-1]) for dot in page.html.select("tbody circle"))
        assert (better_x > worse_x) == metric.higher_is_better
        assert ("lower is better" in page.text) != metric.higher_is_better
        assert [row[0] for row in browser.get(f"/c/cup/board/{task.slug}/progress").rows] == [
            "Better run",
            "=Worse run",
        ]
        board = browser.get(f"{API_URL}/{task.slug}/board?intervals=1").response.json
        assert (board["rows"][0]["scores"][metric.name], board["rows"][0]["interval"]) == (
            pytest.approx(score),
            list(interval),
        )
        assert board["metrics"][metric.name]["higher_is_better"] == metric.higher_is_better
        rows = read_csv(browser.get(f"/c/cup/board/{task.slug}/board.csv"))
        assert [row["team"] for row in rows] == ["Better", "'=Worse"]
        assert float(rows[0][metric.name]) == pytest.approx(score)


@on_sqlite
def test_a_score_beyond_the_axis_is_marked_and_never_drawn_as_another(site, clock):
    directory = create_typed_task("regression", metric="rmse")
    organizer = site.create_competition(tasks=[directory])
    phase = site.create_phase(organizer, "open")
    contents = [
        build_typed_run(directory, [1]),
        build_typed_run(directory, [1, 2]),
        write_run(IDS, ["1e20"] * 40),
    ]
    for index, content in enumerate(contents):
        site.submit_run(site.create_team(organizer, f"Team {index}"), phase, content)
    board, chart = (site.open_browser().get(f"/c/cup/board/toy{suffix}") for suffix in ("", "/progress"))
    assert (board.rows[2][2], len(board.html.select("tbody circle"))) == ("1.000e+20", 2)
    assert "1.000e+20 (off the scale)" in chart.text
    assert not chart.html.select("g.series-3 circle")
    assert ["H" in path["d"] for path in chart.html.select("g.series path")] == [False, True, True]


@on_sqlite
def test_a_slice_reranks_the_runs_that_count(site, clock):
    directory = create_typed_task(has_columns=True, metric="accuracy")
    organizer, slices = site.create_competition(tasks=[directory]), directory.gold("test").slice_indices
    phase, browser = site.create_phase(organizer, "open"), site.open_browser()
    for name, wrong_indices in {"Owls": slices["north"][:1], "Larks": slices["south"][:3]}.items():
        site.submit_run(site.create_team(organizer, name), phase, build_typed_run(directory, wrong_indices))
    assert [row[1] for row in browser.get("/c/cup/board/toy").rows] == ["Owls run", "Larks run"]
    assert [row[:3] for row in browser.get("/c/cup/board/toy?slice=north").rows] == [
        ["1", "Larks run", "1.0000"],
        ["2", "Owls run", f"{1 - 1 / len(slices['north']):.4f}"],
    ]
    assert browser.get("/c/cup/board/toy?slice=east").status == 404


@on_sqlite
@pytest.mark.parametrize(
    ("inputs", "shows_details", "is_shown"),
    [((), True, False), (("group",), False, False), (("group",), True, True)],
)
def test_a_live_phase_shows_only_slices_by_inputs_and_only_with_details(
    site, clock, monkeypatch, inputs, shows_details, is_shown
):
    directory = create_typed_task(has_columns=True, inputs=("context", *inputs))
    organizer = site.create_competition(tasks=[directory])
    site.create_phase(organizer, "live", shows_details=shows_details)
    sizes = {
        name: int((indices < 16).sum()) for name, indices in directory.gold("test").slice_indices.items()
    }
    monkeypatch.setattr(visibility, "MIN_SLICE_ITEMS", max(sizes.values()))
    large_groups = [max(sizes, key=sizes.get)]
    assert site.open_browser().get(f"{API_URL}/toy/board").response.json["slices"] == large_groups * is_shown
    assert len(site.open_browser(organizer).get("/c/cup/board/toy").html.select("[name=slice] option")) == 3


def test_a_track_board_ranks_a_team_that_skipped_only_in_its_tasks(site, clock):
    organizer, directory = site.create_competition(tasks=[]), create_toy_track("regression", metric="mae")
    site.add_track(organizer, directory, allows_skipping=True)
    with pytest.raises(InputError, match="all tasks of a track or none"):
        site.create_phase(organizer, "open", tasks=["mar", "ron"])
    phase, browser = site.create_phase(organizer, "open", tasks=["langs"]), site.open_browser()
    # Each wrong item is off by 2.5, so it adds 1/16 to the mean absolute error.
    for name, counts in {
        "Skips": {"ron": 0},
        "Larks": {"mar": 1, "ron": 8, "deu": 3},
        "Owls": {"mar": 2, "ron": 2, "deu": 2},
    }.items():
        content = build_track_zip(directory, {task: range(count) for task, count in counts.items()})
        site.submit_run(site.create_team(organizer, name), phase, content)
    page = browser.get("/c/cup/board")
    assert [row[:-1] for row in page.rows] == [
        ["1", "Owls run", "0.1250", "0.1250 #2", "0.1250 #2", "0.1250 #1"],
        ["2", "Larks run", "0.2500", "0.0625 #1", "0.5000 #3", "0.1875 #2"],
        ["–", "Skips run", "– 1 of 3 tasks", "–", "0.0000 #1", "–"],
    ]
    assert [link.text for link in page.html.select(".switcher a")] == ["Mean", "mar", "ron", "deu"]

    def list_teams(path):
        return [row[1].split()[0] for row in browser.get(f"/c/cup/board/{path}").rows]

    assert list_teams("langs?sort=task:ron") == list_teams("ron") == ["Skips", "Owls", "Larks"]
    assert list_teams("langs?sort=task:mar&reverse=1") == ["Owls", "Larks", "Skips"]
    assert list_teams("langs?reverse=1") == ["Larks", "Owls", "Skips"]
    assert list_teams("langs?runs=all") == ["Owls", "Larks"]
    assert browser.get("/c/cup/board/langs/progress").rows[0][0] == "Owls run"
    row = browser.get(f"{API_URL}/langs/board").response.json["rows"][2]
    assert (row["rank"], row["scores"], row["unranked_reason"]) == (None, {}, "incomplete")
    assert row["tasks"] == {"ron": {"score": 0, "rank": 1}}
    rows = read_csv(browser.get(f"{API_URL}/langs/board.csv"))
    assert [(row["mae"], row["ron:mae"], row["ron:rank"]) for row in rows] == [
        ("0.125", "0.125", "2"),
        ("0.25", "0.5", "3"),
        ("", "0.0", "1"),
    ]
    form = site.open_browser(organizer).get("/c/cup/manage/phases/open").html
    assert [box["value"] for box in form.select("[name=tasks][checked]")] == ["langs"]


@on_sqlite
def test_the_etag_changes_only_with_the_visible_board(site, organizer, member):
    phase, client = site.create_phase(organizer, "live"), site.app.test_client()
    site.submit_run(member, phase, build_run_csv([1]))
    headers = {"If-None-Match": client.get(f"{API_URL}/toy/board").headers["ETag"]}
    site.submit_run(member, phase, build_run_csv([1, 2]))
    assert client.get(f"{API_URL}/toy/board", headers=headers).status_code == 304
    site.submit_run(member, phase, build_run_csv())
    assert client.get(f"{API_URL}/toy/board", headers=headers).status_code == 200


@on_sqlite
def test_only_a_board_with_many_classes_has_a_time_limit_for_intervals(site, organizer, member, monkeypatch):
    phase = site.create_phase(organizer, "open", max_runs=None)
    for index in range(12):
        site.submit_run(member, phase, build_run_csv([index]))
    monkeypatch.setattr(service, "INTERVAL_CPU_SECONDS", -1)
    for max_classes, expected in ((1, (10, True)), (2, (12, False))):
        monkeypatch.setattr(service, "MAX_UNTIMED_CLASSES", max_classes)
        page = site.open_browser().get("/c/cup/board?runs=all")
        assert len(page.rows) == 12
        assert (len(page.html.select("tbody .interval")), "Reload the page" in page.text) == expected
