"""REWIRE over a pool."""
