"""One module for each `data-splits` command."""
