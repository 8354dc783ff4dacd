"""The classical experiments of the three papers, and ngram-svm for comparison."""

from functools import partial

from baselines.papers.experiment import Experiment

_HASOC_STEPS = "reply-prefix,links,mentions,hashtags,lowercase,numbers"
_DEFAULT_SVC = {"kernels": "rbf", "costs": "1", "weighting": "tf-idf", "balance": "none", "thresholds": False}
_CUT_WORDS = _DEFAULT_SVC | {"steps": f"{_HASOC_STEPS},cut-words"}
_WHOLE_WORDS = _DEFAULT_SVC | {"steps": f"{_HASOC_STEPS},punctuation"}
_FASTTEXT = {
    "fasttext": "paper",
    "pooling": "mean",
    "scalings": "min-max,robust",
    "thresholds": False,
    "balance": "none",
}
_NO_EMOJI = _FASTTEXT | {"add_steps": "emoji"}
_MOLD_BAG = {"steps": "numbers,punctuation,stopwords", "ngrams": 1, "weighting": "counts", "balance": "none"}
_ROMANIAN_SVM = {"kernels": "rbf", "costs": "2", "weighting": "tf-idf", "thresholds": False}

_OWN_SYSTEM = "this is Podium's own system, beside the paper's best classical score"
_OTHER_TOKENIZER = "RUN1 without scikit-learn's default tokenizer, which splits words at every vowel sign"
_NO_GOLD = "Gujarati has no public test labels, so Podium cross-validates on its 200 training posts"
_NO_SETTINGS = "the paper gives no tokenizer or settings; Podium keeps words whole and selects on dev"
_REBALANCED = (
    "the paper's split is not published, so Podium cross-validates on the natural class sizes; "
    "the paper's per-class scores imply a rebalanced test set, and its macro F1 is their mean"
)

_define_sinhala = partial(Experiment, paper="hasoc2023", task="hasoc2023-sinhala")
_define_gujarati = partial(
    Experiment, paper="hasoc2023", task="hasoc2023-gujarati", fold_count=5, caveat=_NO_GOLD
)
_define_mold = partial(Experiment, paper="mold", task="mold", caveat=_NO_SETTINGS)
_define_romanian = partial(
    Experiment, paper="news-ro-offense", task="news-ro-offense", fold_count=5, caveat=_REBALANCED
)

CLASSICAL_EXPERIMENTS = (
    _define_sinhala("Sinhala RUN1", "bow-svm", (0.6873,), _CUT_WORDS),
    _define_sinhala("Sinhala RUN1, whole words", "bow-svm", (0.6873,), _WHOLE_WORDS, caveat=_OTHER_TOKENIZER),
    _define_sinhala("Sinhala RUN2", "fasttext-svm", (0.7369,), _NO_EMOJI),
    _define_sinhala("Sinhala RUN3", "fasttext-svm", (0.7410,), _NO_EMOJI | {"balance": "oversample"}),
    _define_sinhala("Sinhala ngram-svm", "ngram-svm", (0.7410,), caveat=_OWN_SYSTEM),
    _define_gujarati("Gujarati RUN1", "bow-svm", (0.4067,), _CUT_WORDS),
    _define_gujarati("Gujarati RUN2", "fasttext-svm", (0.6231,), _NO_EMOJI),
    _define_gujarati("Gujarati RUN3", "fasttext-svm", (0.6675,), _FASTTEXT),
    _define_gujarati("Gujarati ngram-svm", "ngram-svm", (0.6675,)),
    _define_mold("Random forest", "random-forest", (0.7686, 0.7796), _MOLD_BAG),
    _define_mold("SVM", "bow-svm", (0.7489, 0.7813), _MOLD_BAG | {"thresholds": False}),
    _define_mold("Naive Bayes", "naive-bayes", (0.7223, 0.7597), _MOLD_BAG),
    _define_mold("Decision tree", "decision-tree", (0.7028, 0.7395), _MOLD_BAG),
    _define_mold("ngram-svm", "ngram-svm", (0.7686, 0.7796), caveat=_OWN_SYSTEM),
    _define_romanian("SVM, five classes", "romanian-svm", (0.44, 0.54, 0.56), _ROMANIAN_SVM),
    _define_romanian(
        "SVM, binary", "romanian-svm", (0.68, 0.68, 0.68), _ROMANIAN_SVM, task="news-ro-offense-binary"
    ),
    _define_romanian("ngram-svm, five classes", "ngram-svm", (0.44, 0.54, 0.56)),
)
