"""Adds a model's labels or scores to a pool as columns."""
