"""One HTML page about a store or a dataset."""
