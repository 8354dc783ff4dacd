"""Text preprocessing, tokenization, n-gram counts and word vectors."""
