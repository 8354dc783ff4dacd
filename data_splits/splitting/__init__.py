"""Stratified splits, folds, shuffling and id generation, independent of file formats."""
