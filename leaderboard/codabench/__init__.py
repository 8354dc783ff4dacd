"""Import a Codabench competition bundle. Nothing in a bundle is executed or written to disk."""
