"""The `tokenizer` section of a recipe."""

from pydantic import Field

from crawlmill.core.settings import Settings
from crawlmill.models.fetch import GPT_NEOX


class TokenizerSettings(Settings):
    # The GPT-NeoX vocabulary, as in DCLM.
    model: str = GPT_NEOX
    end_of_text: str = "<|endoftext|>"  # the token that follows each document
    padding_id: int = Field(50256, ge=0)  # fills a dataset's last sequence

    def files(self) -> list[str]:
        return [self.model]
