"""In-memory runs and golds are matched by id wherever they have ids."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import scorer
from scorer.tables.frames import convert_to_csv
from tests.scorer.run_fixtures import IDS, PREDICTIONS, build_run_csv

GOLD_LABELS = ["HOF", *PREDICTIONS[1:]]
GOLD_FRAME = pd.DataFrame({"id": IDS, "label": GOLD_LABELS})
FRAME = pd.DataFrame({"id": IDS, "label": PREDICTIONS}).sample(frac=1, random_state=1)


def build_forms(frame):
    indexed = frame.set_index("id")
    return {
        "frame": frame,
        "integer ids": frame.astype({"id": "int64"}),
        "categorical labels": frame.astype({"label": "category"}),
        "id index": indexed,
        "unnamed id index": indexed.rename_axis(None),
        "id index beside a score": indexed.rename_axis(None).assign(confidence=0.5),
        "two index levels": frame.set_index("id", append=True),
        "Series": indexed["label"],
        "unnamed Series": pd.Series(list(frame["label"]), index=list(frame["id"])),
        "records": frame.to_dict("records"),
        "rows": frame.to_numpy().tolist(),
        "named tuples": list(frame.itertuples(index=False)),
        "map of lists": frame.to_dict("list"),
        "map of arrays": {name: values.to_numpy() for name, values in frame.items()},
        "map of Series": dict(frame.items()),
        "map of maps": frame.to_dict(),
        "records by id": indexed.to_dict("index"),
        "map from id to label": indexed["label"].to_dict(),
        "Polars": pl.DataFrame(frame.to_dict("list")),
        "lazy Polars": pl.LazyFrame(frame.to_dict("list")),
        "Arrow": pa.table(frame.to_dict("list")),
    }


RUNS, GOLDS = build_forms(FRAME), build_forms(GOLD_FRAME)


@pytest.mark.parametrize("form", RUNS)
def test_every_form_of_run_is_matched_by_id_directly_and_as_csv(form):
    gold = build_run_csv(labels=GOLD_LABELS).encode()
    assert scorer.score(gold, RUNS[form]).accuracy == 0.9
    assert scorer.score(gold, convert_to_csv(RUNS[form])).accuracy == 0.9


@pytest.mark.parametrize("form", GOLDS)
def test_every_form_of_gold_is_matched_by_id(form):
    assert scorer.score(GOLDS[form], RUNS[form]).accuracy == 0.9
    assert scorer.score(GOLDS[form], RUNS["Series"]).accuracy == 0.9


@pytest.mark.parametrize(
    "index", [range(10), [3, 1, 4, 0, 5, 9, 2, 6, 8, 7], range(0, 30, 3), [0, 1] * 5, IDS], ids=range(5)
)
def test_series_and_plain_sequences_are_matched_by_order(index):
    frame = pd.DataFrame({"gold": GOLD_LABELS, "score": PREDICTIONS}, index=index)
    for gold in (frame["gold"], GOLD_LABELS):
        for run in (
            frame["score"],
            PREDICTIONS,
            np.array(PREDICTIONS),
            pl.Series(PREDICTIONS),
            iter(PREDICTIONS),
        ):
            assert scorer.score(gold, run).accuracy == 0.9


def test_a_series_with_a_default_index_follows_the_order_of_a_subset():
    assert scorer.score(pd.Series(GOLD_LABELS, index=range(0, 30, 3)), pd.Series(PREDICTIONS)).accuracy == 0.9


def test_a_series_is_aligned_on_row_numbers_or_rejected_where_order_could_be_meant():
    gold, run = pd.Series(GOLD_LABELS), pd.Series(PREDICTIONS)
    assert scorer.score(gold, run.sample(frac=1, random_state=1)).accuracy == 0.9
    with pytest.raises(scorer.InputError, match="ids or row numbers"):
        scorer.score(gold.sample(frac=1, random_state=1), run)


def test_an_index_of_other_ids_is_not_matched_by_order():
    with pytest.raises(scorer.InputError, match="None of the ids"):
        scorer.score(GOLDS["Series"], RUNS["Series"].rename(lambda item: f"x{item}"))


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (7, "got int"),
        ({"id": IDS, "label": PREDICTIONS[1:]}, "same length"),
        (FRAME.assign(label=[None, *PREDICTIONS[1:]]), "no label"),
        (pl.DataFrame({"id": IDS, "label": [None, *PREDICTIONS[1:]]}), "no label"),
        (FRAME.astype({"id": float}), "rounded"),
        ([], "no rows"),
    ],
    ids=range(6),
)
def test_invalid_data_is_rejected_with_its_cause(run, cause):
    with pytest.raises(scorer.InputError, match=cause):
        scorer.score(GOLD_FRAME, run)


def test_an_unnamed_index_that_could_be_ids_or_row_numbers_is_rejected():
    gold = pd.Series(PREDICTIONS, index=pd.Index([3, 1, 4, 0, 5, 9, 2, 6, 8, 7], name="id"))
    with pytest.raises(scorer.InputError, match="could be row numbers"):
        scorer.score(gold, gold.rename_axis(None).sort_index())
    assert scorer.score(gold, gold.rename_axis(None).sort_index().loc[gold.index].tolist()).accuracy == 1
    assert scorer.score(gold, gold.reset_index(drop=True), by_order=True).accuracy == 1


def test_a_map_of_series_in_different_orders_is_rejected():
    with pytest.raises(scorer.InputError, match="different indices"):
        scorer.score(GOLD_FRAME, {"id": FRAME["id"], "label": FRAME["label"].sort_index()})
