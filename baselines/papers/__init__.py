"""The published configurations and scores that `baselines reproduce` uses."""
