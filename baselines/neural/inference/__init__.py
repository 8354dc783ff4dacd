"""Prediction with trained networks, and their saved formats."""
