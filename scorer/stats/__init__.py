"""Scores, confidence intervals, paired significance tests, ranks and the signature."""
