"""The interface of a system, and the data, files and reports that all systems share."""
