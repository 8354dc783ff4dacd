"""The systems that are scikit-learn pipelines."""
