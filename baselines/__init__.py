"""Baseline systems that train on a task directory and write a RUN file. See `baselines.api`."""
