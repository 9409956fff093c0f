"""The `domains` section of a recipe."""

from pydantic import field_validator

from crawlmill.core.settings import Settings, unless_default
from crawlmill.data.labels import RESERVED
from crawlmill.models.card import ColumnName


class DomainSettings(Settings):
    topic: str = "starter/topic"
    format: str = "starter/format"
    language: str = "en"  # that the models are for
    others: dict[ColumnName, str] = unless_default({})  # more taxonomies, each with its model
    remote_code: bool = unless_default(False)  # whether a model may run code of its own

    @property
    def models(self) -> dict[str, str]:
        return {"topic": self.topic, "format": self.format, **self.others}

    def files(self) -> list[str]:
        return list(self.models.values())

    @field_validator("others")
    @classmethod
    def _names_are_free(cls, others: dict[str, str]) -> dict[str, str]:
        if taken := others.keys() & RESERVED:
            raise ValueError(f"{min(taken)} is a column of every pool")
        return others
