"""Read source files, gold files and corrections, and read or replace a task's files."""
