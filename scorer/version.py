"""The version of all four packages. Reading it from package metadata would slow every command."""

__version__ = "0.4.1"
