"""The baseline for upload speed: Flask routes that score with pandas and scikit-learn and store nothing."""

import pandas as pd
from flask import Flask, request
from sklearn.metrics import classification_report, f1_score

from benchmarks.site_setup import Corpus

app = Flask(__name__)
corpus = Corpus()
gold = pd.DataFrame({"id": corpus.ids, "gold": corpus.gold})


def merge_upload_with_gold():
    return gold.merge(pd.read_csv(request.files["file"], dtype=str), on="id", validate="one_to_one")


@app.post("/report")
def get_report():
    """Compute the same metrics as the site, on one part instead of three."""
    merged = merge_upload_with_gold()
    return classification_report(merged["gold"], merged["label"], output_dict=True)


@app.post("/macro-f1")
def get_macro_f1():
    merged = merge_upload_with_gold()
    return {"macro_f1": f1_score(merged["gold"], merged["label"], average="macro")}


@app.get("/healthz")
def get_health():
    return "ok"
