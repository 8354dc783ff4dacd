"""Assign rows to splits and parts, following related tasks."""
