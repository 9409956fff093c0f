"""The errors that users are meant to read."""


class CrawlmillError(Exception):
    """A failure that names its subject, its cause and the remedy."""

    def __init__(self, subject: object, cause: str, remedy: str) -> None:
        self.subject, self.cause, self.remedy = str(subject), cause, remedy
        super().__init__(self.subject, cause, remedy)

    def __str__(self) -> str:
        return f"{self.subject}: {self.cause.rstrip('.')}. {self.remedy}"


class UsageError(CrawlmillError):
    """The request itself is wrong, so no work was done."""


class NothingFoundError(UsageError):
    """An input stands for no file, at least for now."""


class SourceError(CrawlmillError):
    """One source cannot be read. The other sources go on."""


class PassingSourceError(SourceError):
    """An outage, throttling or the network kept a source from being read, so a later try may succeed."""


class SupersededError(CrawlmillError):
    """Another process has committed in this one's place, so what this one holds is out of date."""


class StoppedRunError(CrawlmillError):
    """A training run was asked to end, and has saved a checkpoint."""


class StoppingError(Exception):
    """The process was asked to end during long work, which stays for the next one."""


def summary_of(error: Exception) -> str:
    """Of a library's error, in one line."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
