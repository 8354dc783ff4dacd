"""One module for each task type. Only these modules interpret a target value."""
