"""One module for each subcommand of `baselines`."""
