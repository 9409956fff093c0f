"""Scores a language model as DCLM does."""
