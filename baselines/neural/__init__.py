"""Neural baselines: transformers, word-vector networks, transfer and the `best` blend."""
