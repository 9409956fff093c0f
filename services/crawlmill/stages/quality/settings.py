"""The `quality` section of a recipe."""

from crawlmill.core.settings import Settings, unless_default


class QualitySettings(Settings):
    model: str = "starter/quality"
    positive_label: str | None = None  # the label whose probability is the score; found by itself for hq/cc
    language: str = "en"  # that the model is for
    remote_code: bool = unless_default(False)  # whether it may run code of its own

    def files(self) -> list[str]:
        return [self.model]
