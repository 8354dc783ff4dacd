"""Releases and error analysis of every task type, in either direction of the metric."""

import csv
import io
import zipfile

import pytest

import scorer
from leaderboard.core.settings import Settings
from leaderboard.releases import service
from tests.leaderboard.closed_competition import RESULTS_URL
from tests.leaderboard.factories import DAY
from tests.leaderboard.task_factories import build_typed_run, create_typed_task

TASK_URL = f"{RESULTS_URL}/1/tasks/toy"
ERRORS_URL = "/c/cup/manage/errors/blind/toy"
WRONG_INDICES = {"Owls": range(2), "Larks": range(12), "Wrens": range(40)}


@pytest.fixture
def new_settings(tmp_path):
    """On SQLite only: nothing here depends on the database."""
    return lambda: Settings.model_construct(home=tmp_path / "home")


def read_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def publish_task(site, clock, task, **phase_settings):
    """Each team sends a run of `WRONG_INDICES`, the worst team first. Return the organizer and the runs."""
    organizer = site.create_competition(tasks=[task])
    phase, runs = site.create_phase(organizer, **phase_settings), {}
    for name, wrong_indices in reversed(WRONG_INDICES.items()):
        member = site.create_team(organizer, name)
        runs[name] = member, site.submit_run(member, phase, build_typed_run(task, wrong_indices))
    clock.shift(2 * DAY)
    service.publish_results(site.db, organizer, phase)
    service.release_gold(site.db, organizer, phase)
    return organizer, runs


@pytest.mark.parametrize(
    ("task_type", "metric", "target_selector"),
    [
        ("multi-label", "macro_f1", "td mark.missed"),
        ("spans", "span_f1", ".item-text mark.spurious"),
        ("distribution", "cross_entropy", "td meter"),
        ("regression", "rmse", "td .figure"),
        ("regression", "spearman", "td .figure"),
    ],
)
def test_every_task_type_is_released_and_analysed(site, clock, tmp_path, task_type, metric, target_selector):
    task = create_typed_task(task_type, has_columns=True, metric=metric)
    organizer, runs = publish_task(site, clock, task)
    visitor, owls = site.open_browser(), site.open_browser(runs["Owls"][0])
    (tmp_path / "gold.zip").write_bytes(owls.get(f"{TASK_URL}/gold.zip").response.data)
    expected = {}
    for name, wrong_indices in WRONG_INDICES.items():
        (tmp_path / "run.csv").write_bytes(build_typed_run(task, wrong_indices))
        expected[name] = scorer.score(tmp_path / "gold.zip", tmp_path / "run.csv").values[metric]
    is_lower_better = metric in ("cross_entropy", "rmse")
    assert list(expected.values()) == sorted(expected.values(), reverse=not is_lower_better)

    page = visitor.get(TASK_URL)
    rows = page.html.select("table.ranking tbody tr")
    assert [(row.bdi.text, row.select_one(".official").text) for row in rows] == [
        (name, f"{score:.4f}") for name, score in expected.items()
    ]
    assert all(0 <= float(circle["cx"][:-1]) <= 100 for circle in page.html.select("tbody circle"))
    assert ("Lower is better" in page.text, "north" in page.text) == (is_lower_better, True)
    ranking = read_csv(visitor.get(f"{TASK_URL}/ranking.csv").response.data)
    assert [(row["team"], float(row[metric])) for row in ranking] == list(expected.items())
    document = visitor.client.get("/api/v1/competitions/cup/tasks/toy/results").json
    assert [(row["team"], row["score"]) for row in document["rows"]] == list(expected.items())
    assert document["higher_is_better"] is not is_lower_better
    pair = visitor.get(f"{TASK_URL}/compare?a={runs['Wrens'][1].id}&b={runs['Owls'][1].id}")
    assert "Run B is ahead" in pair.text
    assert ["B has the smaller error", "38"] in pair.rows

    own_url = f"/c/cup/runs/{runs['Larks'][1].id}/errors"
    larks, context = site.open_browser(runs["Larks"][0]), task.split("test").columns["context"][0]
    own_page, own_rows = larks.get(f"{own_url}?texts=1"), read_csv(larks.get(f"{own_url}.csv").response.data)
    assert sorted(row["id"] for row in own_rows) == [f"t{index:02}" for index in range(12)]
    assert not [row for row in own_rows if row["gold"].startswith("'")]
    assert own_page.html.select(target_selector)
    assert (context in own_page.text, context in larks.get(own_url).text) == (True, False)
    for content in (own_page.text, str(own_rows), owls.get(f"{TASK_URL}/gold.csv").response.text):
        assert "north" not in content

    browser = site.open_browser(organizer)
    analysis = browser.get(ERRORS_URL)
    assert len(analysis.html.select("[name=item]")) == 12
    assert analysis.html.select(target_selector)
    assert "north" in analysis.text
    browser.post(ERRORS_URL, item="t01", old_type="", type="Typo", label="")
    export = zipfile.ZipFile(io.BytesIO(browser.get(f"{ERRORS_URL}/errors.zip").response.data))
    exported = {row["id"]: row for row in read_csv(export.read("errors.csv"))}
    assert (exported["t01"]["type"], exported["t00"]["context"]) == ("Typo", context)
    cell = analysis.html.select_one("[name=label]")["placeholder"]
    form = browser.post(ERRORS_URL, item="t39", old_type="", type="", label=cell)
    assert next(csv.reader([form.html.select_one("textarea").text.strip()])) == ["t39", cell]


def test_a_release_omits_the_slices_that_are_too_small_to_publish(site, clock, monkeypatch):
    task = create_typed_task(has_columns=True)
    sizes = {name: len(indices) for name, indices in task.gold("test").slice_indices.items()}
    monkeypatch.setattr("leaderboard.policy.visibility.MIN_SLICE_ITEMS", max(sizes.values()))
    publish_task(site, clock, task)
    document = site.open_browser().client.get("/api/v1/competitions/cup/tasks/toy/results").json
    assert len(set(sizes.values())) == 2
    assert list(document["rows"][0]["slice_scores"]) == [max(sizes, key=sizes.get)]


@pytest.mark.parametrize(
    ("second_metric", "heading", "means"),
    [("mae", "Mean", ["0.0000", "No mean"]), ("pearson", "Mean rank", ["1.00", "2.00"])],
)
def test_the_overall_page_shows_a_missing_mean_and_a_mean_rank(site, clock, second_metric, heading, means):
    tasks = [create_typed_task("regression", name, metric=name) for name in ("rmse", second_metric)]
    organizer = site.create_competition(tasks=tasks)
    phase = site.create_phase(organizer)
    for name, task_count in (("Larks", 1), ("Owls", 2)):
        member = site.create_team(organizer, name)
        for task, row in zip(tasks[:task_count], phase.tasks, strict=False):
            site.submit_run(member, phase, build_typed_run(task), row)
    clock.shift(2 * DAY)
    service.publish_results(site.db, organizer, phase)
    page = site.open_browser().get(f"{RESULTS_URL}/1/overall")
    assert page.html.select("thead th")[2].text == heading
    assert [row[:3] for row in page.rows] == [["1", "Owls", means[0]], ["2", "Larks", means[1]]]
