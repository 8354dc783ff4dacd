"""One module for each `scorer` command."""
