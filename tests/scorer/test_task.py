from dataclasses import replace

import pytest

from scorer import InputError, check, score
from scorer.task import Split, Task, TaskInfo
from scorer.task.storage import zip_files
from tests.scorer.run_fixtures import IDS, PREDICTIONS, TEXTS, build_run_csv, build_zip, get_rejection

INFO = TaskInfo("demo", ("HOF", "NOT"), "en", 'A "demo"\ntask', aliases={"OFF": "HOF"}, metric="accuracy")
TRAIN = Split(["t1", "t2", "t3"], [' "odd",\r\ntext ', "", "NULL"], ["HOF", "NOT", "NOT"])
TEST = Split(IDS, TEXTS, PREDICTIONS, ["public"] * 3 + ["private"] * 6 + ["unscored"])
TASK = Task.build(INFO, {"test": TEST, "extra": TRAIN, "train": TRAIN})


def build_edited_task(path, old, new):
    assert old.encode() in TASK.files[path]
    return Task({**TASK.files, path: TASK.files[path].replace(old.encode(), new.encode(), 1)})


def test_a_task_round_trips_through_a_directory_and_a_zip(tmp_path):
    TASK.save(tmp_path / "demo")
    (tmp_path / "demo" / "run.csv").write_text(build_run_csv())
    members = {f"demo/{name}": data for name, data in TASK.files.items()} | {"__MACOSX/demo/._task.toml": b""}
    (tmp_path / "demo.zip").write_bytes(zip_files(members))
    for path in ("demo", "demo.zip", "demo/task.toml"):
        task = Task.open(tmp_path / path)
        assert (task.info, task.split_names) == (INFO, ["train", "test", "extra"])
        assert (task.split("train"), task.labelled("test")) == (TRAIN, TEST)
        assert score(tmp_path / path, build_run_csv().encode()).accuracy == 1


def test_participant_methods_never_read_hidden_files():
    class GuardedFiles(dict):
        def __getitem__(self, name):
            assert not name.startswith("hidden/")
            return super().__getitem__(name)

    task = Task(GuardedFiles(TASK.files))
    assert task.split("test") == Split(IDS, TEXTS)
    assert (task.is_hidden("test"), task.has_gold("test"), task.is_hidden("train")) == (True, True, False)
    assert check(task, build_run_csv().replace("HOF", "off").encode()) == {"HOF": 4, "NOT": 6}
    assert "another split, 'train'" in str(get_rejection(build_run_csv(ids=TRAIN.ids), task.items("test")))


@pytest.mark.parametrize(
    "run",
    [
        build_run_csv(ids=IDS[2:]),
        build_run_csv("{id},?"),
        build_run_csv("{id},0.5"),
        build_run_csv("{label}"),
    ],
    ids=range(4),
)
def test_a_rejection_is_independent_of_the_hidden_labels(run):
    other = Task.build(INFO, {"test": replace(TEST, labels=["NOT"] * 10, parts=None), "train": TRAIN})
    participants = Task({name: data for name, data in TASK.files.items() if "hidden" not in name})
    messages = set()
    for validate, task in ((score, TASK), (score, other), (check, participants)):
        with pytest.raises(InputError) as exc_info:
            validate(task, run.encode())
        messages.add(str(exc_info.value))
    assert len(messages) == 1


def test_parts_choose_the_items_and_unscored_ones_never_count():
    run = build_run_csv().encode()
    assert [score(TASK, run, part=part).confusion.sum() for part in (None, "public", "private")] == [9, 3, 6]
    assert "1 id is missing" in str(get_rejection(build_run_csv(ids=IDS[:-1]), TASK.items("test")))
    with pytest.raises(InputError, match="no public part"):
        TASK.gold("train").get_mask("public")


def test_hidden_labels_may_be_in_any_order_and_saved_by_a_spreadsheet():
    header, *rows = (
        TASK.files["hidden/test.csv"].decode().replace(",", ";").replace("HOF", "off").splitlines()
    )
    saved = "\r\n".join([header.upper(), *rows[3:], *rows[:3]]).encode("utf-8-sig")
    assert Task({**TASK.files, "hidden/test.csv": saved}).labelled("test") == TEST


def test_a_split_without_labels_can_be_checked_but_not_scored():
    task = Task.build(INFO, {"test": Split(IDS, TEXTS)})
    assert not task.has_gold("test")
    assert sum(check(task, build_run_csv().encode()).values()) == 10
    with pytest.raises(InputError, match="scorer check"):
        task.gold("test")


@pytest.mark.parametrize(
    ("path", "old", "new", "cause"),
    [
        ("task.toml", "format = 1", "format = 3", "formats 1 and 2, not 3"),
        ("task.toml", "language", "langauge", "no setting 'langauge'"),
        ("task.toml", '"accuracy"', '"f2"', "no metric"),
        ("task.toml", '"NOT"', '"hof"', "would mean both"),
        ("task.toml", 'OFF = "HOF"', 'OFF = "BAD"', "not a label"),
        ("task.toml", '"demo"', "demo", "line 2"),
        ("task.toml", 'language = "en"', 'by_order = "no"', "true or false"),
        ("test.csv", IDS[1], IDS[0], "line 3: .* line 2"),
        ("test.csv", "id,text", "id,body", "id and text"),
        ("test.csv", "id,text", "id,text,label\n1,x,HOF", "cannot be read|Both"),
        ("hidden/test.csv", IDS[1], "5", "(?s)1 id is not in the split.*1 id is missing"),
        ("hidden/test.csv", "HOF", "BAD", "line 3: 'BAD'"),
        ("hidden/test.csv", "private", "secret", "unknown part"),
    ],
)
def test_an_error_in_a_task_file_is_reported_with_its_path(path, old, new, cause):
    with pytest.raises(InputError, match=cause) as exc_info:
        build_edited_task(path, old, new).gold("test")
    assert path in str(exc_info.value)


def test_saving_is_atomic_and_never_overwrites(tmp_path):
    (tmp_path / "mine.txt").write_text("keep")
    with pytest.raises(InputError, match="not an empty directory"):
        TASK.save(tmp_path)
    with pytest.raises(OSError):
        Task({**TASK.files, "train.csv/inside": b""}).save(tmp_path / "new")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_a_task_can_be_saved_to_an_empty_directory(tmp_path):
    TASK.save(tmp_path)
    assert dict(Task.open(tmp_path).files) == TASK.files


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"task.toml": "", "../out.csv": ""}, "unsafe"),
        ({"task.toml": "", "/etc/out.csv": ""}, "unsafe"),
        ({"a/task.toml": "", "b/task.toml": ""}, "one at a time"),
        ({"train.csv": ""}, "no task.toml"),
    ],
)
def test_a_zip_without_exactly_one_safe_task_is_rejected(files, cause):
    with pytest.raises(InputError, match=cause):
        Task.from_zip(build_zip(files))
