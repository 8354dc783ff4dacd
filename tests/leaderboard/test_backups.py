"""leaderboard backup, restore, move and verify."""

import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from click.testing import CliRunner
from sqlalchemy import Engine, event, select, text

from leaderboard.app import create_app
from leaderboard.cli import main
from leaderboard.core.settings import Settings
from leaderboard.database.connection import open_session
from leaderboard.database.transactions import write_transaction
from leaderboard.migrations import schema
from leaderboard.models import Base, Run
from leaderboard.phases.service import close_phase
from leaderboard.releases.service import publish_results
from scorer.errors import InputError
from tests.leaderboard.factories import Site, build_run_csv
from tests.leaderboard.servers import build_environment

LATER_MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9000", "{earlier}"

def upgrade():
    op.create_table("badges", sa.Column("id", sa.Integer, primary_key=True), sa.Column("looks", sa.JSON))
    with op.batch_alter_table("teams", recreate="auto") as teams:
        teams.add_column(sa.Column("motto", sa.Text, server_default="Onward"))
        teams.alter_column("affiliation", nullable=True)
"""


def run_command(settings, *arguments):
    return CliRunner().invoke(
        main, list(map(str, arguments)), env=build_environment(settings), catch_exceptions=False
    )


def dump_tables(settings):
    with open_session(settings) as db:
        tables = Base.metadata.sorted_tables
        return {table.name: sorted(map(repr, db.execute(select(table)))) for table in tables}


def build_sqlite_settings(directory):
    return Settings.model_construct(home=directory)


def populate_site(site):
    organizer = site.create_competition()
    phase = site.create_phase(organizer, max_runs=2)
    member = site.create_team(organizer, "ගිරවු 'quoted'")
    site.submit_run(member, phase, build_run_csv([1]), description="Line one\nline two")
    site.submit_run(member, phase, build_run_csv([2]).decode().encode("utf-16"))
    site.submit_baseline(organizer, phase, build_run_csv(range(9)))
    return organizer, phase, member


@pytest.fixture
def released_site(site):
    organizer, phase, _member = populate_site(site)
    close_phase(site.db, organizer, phase)
    publish_results(site.db, organizer, phase)
    return site


@pytest.fixture
def sqlite_site(tmp_path):
    """A site on SQLite only."""
    site = Site(build_sqlite_settings(tmp_path / "small"))
    site.organizer, site.blind_phase, site.member = populate_site(site)
    yield site
    site.close()


@pytest.fixture
def backup(sqlite_site, tmp_path):
    path = tmp_path / "a 100% backup?.db"
    assert run_command(sqlite_site.settings, "backup", path).exit_code == 0
    return path


def test_a_backup_is_one_private_file_that_restores_to_either_database(released_site, tmp_path, postgresql):
    (directory := tmp_path / "backups").mkdir()
    assert (
        "1 competition, 2 accounts, 1 team, 3 runs"
        in run_command(released_site.settings, "backup", directory).output
    )
    (file,) = directory.iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "3 runs, 1 task version and 1 release: no errors" in run_command(None, "verify", file).output
    for url in ("", postgresql.create_database()):
        target = Settings.model_construct(home=tmp_path / "new", database_url=url)
        assert run_command(target, "restore", file).exit_code == 0
        assert dump_tables(target) == dump_tables(released_site.settings)
        restored = Site(target)
        assert restored.create_user("newcomer").id == 3
        assert "ගිරවු" in restored.open_browser().get("/c/cup/board").text
        restored.close()
    assert list(directory.iterdir()) == [file]


def test_a_run_stored_during_a_backup_is_not_blocked_and_not_partly_copied(site, tmp_path):
    organizer, phase, _member = populate_site(site)
    late_member = site.create_team(organizer, "Larks")
    stored = []

    def upload_between_tables(_connection, _cursor, statement, *_):
        if statement.startswith("INSERT INTO runs ") and not stored:
            stored.append(None)
            with ThreadPoolExecutor(1) as pool:
                stored.append(pool.submit(site.submit_run, late_member, phase, build_run_csv()).result(60))

    event.listen(Engine, "before_cursor_execute", upload_between_tables)
    try:
        run_command(site.settings, "backup", tmp_path / "live")
    finally:
        event.remove(Engine, "before_cursor_execute", upload_between_tables)
    assert site.count_rows(Run) == 4
    assert "Checked 3 runs" in run_command(None, "verify", tmp_path / "live").output


def test_a_backup_neither_overwrites_a_file_nor_creates_a_site(sqlite_site, backup, tmp_path):
    before = backup.read_bytes()
    assert "already exists" in run_command(sqlite_site.settings, "backup", backup).output
    assert backup.read_bytes() == before
    assert (
        "no site"
        in run_command(build_sqlite_settings(tmp_path / "typo"), "backup", tmp_path / "other").output
    )
    assert not (tmp_path / "typo").exists()


def test_a_site_that_was_only_started_counts_as_empty_and_one_with_an_account_does_not(
    sqlite_site, backup, new_site
):
    started, used = new_site(), new_site()
    used.create_user("someone")
    before = dump_tables(used.settings)
    assert "already holds a site" in run_command(used.settings, "restore", backup).output
    assert dump_tables(used.settings) == before
    assert run_command(started.settings, "restore", backup).exit_code == 0
    assert dump_tables(started.settings) == dump_tables(sqlite_site.settings)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "damaged or incomplete"),
        (lambda _: b"id,label\n", "not a Podium"),
    ],
)
def test_a_damaged_backup_is_rejected(backup, tmp_path, damage, cause):
    backup.write_bytes(damage(backup.read_bytes()))
    result = run_command(build_sqlite_settings(tmp_path / "new"), "restore", backup)
    assert (result.exit_code, cause in result.output) == (1, True)
    assert not (tmp_path / "new").exists()


def test_a_failed_restore_is_rolled_back(backup, site):
    with closing(sqlite3.connect(backup)) as file, file:
        file.execute("DELETE FROM runs WHERE id = 3")  # its file and scores stay
    before = dump_tables(site.settings)
    result = run_command(site.settings, "restore", backup)
    assert (result.exit_code, "Nothing was changed" in result.output) == (1, True)
    assert dump_tables(site.settings) == before


def test_an_older_backup_is_migrated_and_a_later_table_joins_backups(
    sqlite_site, backup, new_settings, tmp_path, monkeypatch
):
    scripts = shutil.copytree(schema.SCRIPT_DIRECTORY, tmp_path / "scripts")
    script = LATER_MIGRATION.format(earlier=schema.list_schema_versions()[-1])
    (scripts / "versions/9000_badges.py").write_text(script)
    monkeypatch.setattr(schema, "SCRIPT_DIRECTORY", scripts)
    upgraded, again = new_settings(), new_settings()

    assert run_command(sqlite_site.settings, "backup", tmp_path / "before the upgrade").exit_code == 0
    assert schema.get_schema_version(sqlite_site.db.connection()) != "9000"
    assert run_command(upgraded, "restore", backup).exit_code == 0
    with open_session(upgraded) as db, write_transaction(db):
        assert db.scalar(text("SELECT motto FROM teams")) == "Onward"
        db.execute(text("""INSERT INTO badges (looks) VALUES (NULL), ('null'), ('{"a": 1}')"""))
    run_command(upgraded, "backup", tmp_path / "later")
    run_command(again, "restore", tmp_path / "later")
    with open_session(again) as db:
        looks = db.scalars(text("SELECT CAST(looks AS TEXT) FROM badges ORDER BY id")).all()
    assert looks == [None, "null", '{"a": 1}']

    monkeypatch.undo()
    assert "later Podium" in run_command(new_settings(), "restore", tmp_path / "later").output


def test_a_site_moves_to_postgresql_and_its_old_server_stores_nothing_more(sqlite_site, postgresql, tmp_path):
    browser = sqlite_site.open_browser(sqlite_site.create_team(sqlite_site.organizer, "Larks"))
    before, url = dump_tables(sqlite_site.settings), postgresql.create_database()
    assert "Moved 1 competition" in run_command(sqlite_site.settings, "move", url).output
    moved = sqlite_site.settings.model_copy(update={"database_url": url})
    assert dump_tables(moved) == before

    response = browser.post("/c/cup/submit/toy", file=build_run_csv())
    assert (response.status, "has moved" in response.text, sqlite_site.count_rows(Run)) == (503, True, 3)
    with pytest.raises(InputError, match="PODIUM_DATABASE_URL"):
        create_app(sqlite_site.settings)
    new = Site(moved)
    newcomer = new.open_browser()
    newcomer.client.set_cookie("podium", browser.client.get_cookie("podium").value)
    assert newcomer.post("/c/cup/submit/toy", file=build_run_csv()).path == "/c/cup/runs/4"
    new.close()

    run_command(
        build_sqlite_settings(tmp_path / "back"), "restore", sqlite_site.settings.home / "podium.sqlite3"
    )
    assert dump_tables(build_sqlite_settings(tmp_path / "back")) == before


def test_a_move_that_cannot_reach_its_database_changes_nothing_and_shows_no_password(sqlite_site, postgresql):
    url = postgresql.get_url("absent").replace("podium@", "podium:hunter2@")
    result = run_command(sqlite_site.settings, "move", url)
    assert (result.exit_code, "does not exist" in result.output, "hunter2" in result.output) == (
        1,
        True,
        False,
    )
    sqlite_site.create_user("still-served")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            "UPDATE run_files SET content = x'00' WHERE run_id = 2",
            "Run 2 in cup/toy does not match its checksum",
        ),
        ("DELETE FROM run_files WHERE run_id = 1", "Run 1 in cup/toy has no file"),
        (
            "UPDATE scores SET metric_values = json_set(metric_values, '$.macro_f1', "
            "json_extract(metric_values, '$.macro_f1') - 1e-8) WHERE run_id = 3",
            "Run 3 in cup/toy has a score that",
        ),
        (
            "UPDATE run_predictions SET content = zeroblob(40)",
            "has stored predictions that its file does not",
        ),
        ("DELETE FROM scores WHERE run_id = 1 AND part = 'PUBLIC'", "one score for each part"),
        ("UPDATE task_versions SET archive = x'00'", "Version 1 of the task cup/toy does not match"),
        ("UPDATE releases SET content = x'00'", "Release 1 of cup/blind does not match"),
        ("UPDATE phases SET max_runs = 1", "is 1 over its quota"),
        ("UPDATE phases SET daily_runs = 1", "is 1 over its quota"),
        ("UPDATE runs SET number = 3 WHERE id = 2", "one is missing or repeated"),
    ],
)
def test_verify_reports_each_kind_of_corruption(clock, sqlite_site, change, message):
    clock.shift(1)
    close_phase(sqlite_site.db, sqlite_site.organizer, sqlite_site.blind_phase)
    publish_results(sqlite_site.db, sqlite_site.organizer, sqlite_site.blind_phase)
    assert run_command(sqlite_site.settings, "verify").exit_code == 0
    with write_transaction(sqlite_site.db):
        sqlite_site.db.execute(text(change))
    result = run_command(sqlite_site.settings, "verify")
    assert (result.exit_code, message in result.output) == (1, True), result.output
