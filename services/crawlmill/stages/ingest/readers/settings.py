"""How records become text."""

from typing import Literal

from pydantic import Field

from crawlmill.core.settings import Settings, unless_default


class ReadSettings(Settings):
    extractor: Literal["native", "dclm", "tuned", "trafilatura"] = unless_default("dclm")
    text_column: str = unless_default("text", min_length=1)
    id_column: str = unless_default("id", min_length=1)
    url_column: str = unless_default("url", min_length=1)
    date_column: str = unless_default("date", min_length=1)
    max_record_bytes: int = Field(
        8_000_000, gt=0, description="Bytes of a page, JSON line or text, after any decompression."
    )
    max_depth: int = Field(
        1000, gt=0, description="HTML elements open at once. An inline one, such as <font>, counts a tenth."
    )
    page_cpu_seconds: float = Field(5.0, gt=0, description="CPU seconds for parsing one page.")
    drop_http_errors: bool = Field(True, description="Drop responses whose status is not 2xx. DCLM does not.")
    dclm_defects: bool = Field(
        False, description="As DCLM does, parse every response as HTML and drop those that are not UTF-8."
    )
