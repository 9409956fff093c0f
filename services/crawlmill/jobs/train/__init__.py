"""Trains a language model on a dataset."""
