"""Host names."""

MAX_HOST_LENGTH = 253  # the limit of DNS


def with_parents(host: str) -> list[str]:
    """As a.example.com, example.com and com."""
    labels = host[-MAX_HOST_LENGTH:].split(".")
    return [".".join(labels[first:]) for first in range(len(labels))]
