"""Learns a mixture from small training runs."""
