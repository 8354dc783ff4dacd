"""A competition whose blind phase has closed and is ready to be published."""

from sklearn.metrics import f1_score

from data_splits.stages import with_corrections
from leaderboard.releases import service
from leaderboard.storage import task_versions
from leaderboard.tasks import versions
from tests.leaderboard.factories import DAY, GOLD, ITEM_COUNT, build_run_csv, flip_labels

RESULTS_URL = "/c/cup/results/blind"


def format_macro_f1(wrong_indices, scored_indices=range(ITEM_COUNT)):
    predicted = flip_labels(GOLD, wrong_indices)
    columns = ([labels[index] for index in scored_indices] for labels in (GOLD, predicted))
    return f"{f1_score(*columns, average='macro'):.4f}"


def correct_gold(site, organizer, changes):
    task = organizer.get_task("toy")
    directory = with_corrections(task_versions.load_task(site.db, task.sha256), "test", changes)
    versions.apply_staged_version(
        site.db, organizer, task, versions.stage_version(site.db, organizer, task, directory, "Fixed").sha256
    )


class ClosedCompetition:
    def __init__(self, site, organizer, clock):
        self.site, self.organizer, self.phase = site, organizer, site.create_phase(organizer)
        self.teams = {name: site.create_team(organizer, name) for name in ("Owls", "Larks", "Wrens")}
        submissions = [("Owls", [1, 2, 4]), ("Owls", [1]), ("Larks", [2, 4]), ("Wrens", range(18))]
        self.runs = [
            site.submit_run(self.teams[name], self.phase, build_run_csv(wrong), name=f"{name} {len(wrong)}")
            for name, wrong in submissions
        ]
        site.submit_baseline(organizer, self.phase, build_run_csv([1, 2, 4, 5]))
        clock.shift(2 * DAY)

    def publish(self, note="", publish_at=None):
        return service.publish_results(self.site.db, self.organizer, self.phase, note, publish_at)

    def get_result_rows(self, url_suffix=""):
        """Return each row's rank, name and score on the public results page."""
        return self._get_rows(
            RESULTS_URL + ("/1" if url_suffix.startswith("?") else "") + url_suffix, "ranking"
        )

    def get_board_rows(self, phase="blind"):
        return self._get_rows(f"/c/cup/board/toy?phase={phase}", "board")

    def _get_rows(self, url, table):
        rows = self.site.open_browser().get(url).html.select(f"table.{table} tbody tr")
        return [[row.select_one(cell).text for cell in (".rank", "bdi", ".official")] for row in rows]
