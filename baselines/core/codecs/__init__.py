"""One codec for each task type: it converts targets to training arrays, and scores to targets."""
