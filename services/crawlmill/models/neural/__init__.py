"""Models that need PyTorch, and so the extra `neural`."""
