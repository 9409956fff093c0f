"""Where a store keeps its reports. They quote pages, so a takedown deletes them."""

import re

from crawlmill.core.store import Store


def report_file(dataset: str | None) -> str:
    return f"report-{dataset}.html" if dataset else "report.html"


def delete_reports(store: Store) -> list[str]:
    names = [
        name
        for name in store.files.names("")
        if re.fullmatch(r"\.?report(-.+)?\.html(\.\w+\.partial)?", name)
    ]
    for name in names:
        store.files.delete(name)
    return names
