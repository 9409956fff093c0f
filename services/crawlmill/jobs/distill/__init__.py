"""Trains classifiers: for quality and for domains, cascades, and the starter models."""
