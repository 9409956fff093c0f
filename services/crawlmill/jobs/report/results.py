"""The parts of the report about what was made from the pool: datasets, searches and trained models."""

from collections.abc import Iterable, Iterator
from typing import Any

from crawlmill.core.store import Store
from crawlmill.data.card import cell_name
from crawlmill.data.dataset import Manifest
from crawlmill.data.runs import checkpoints, evaluations, runs_on
from crawlmill.jobs.report import charts

MOST_SHOWN = 12  # of each kind
MOST_BARS = 24


def mixture_of(manifest: Manifest) -> dict[str, Any]:
    """Cells of several columns are summed for each of them."""
    cells, drawn = manifest["cells"], []
    for column in cells[0]["labels"] if cells else ():
        shares = _summed(
            [cell["labels"][column] for cell in cells], [(cell["weight"], cell["share"]) for cell in cells]
        )
        drawn.append({"column": column, "chart": _compared(shares, "target", "achieved")})
    short = sorted((cell for cell in cells if cell["shortfall"]), key=lambda cell: -cell["shortfall"])
    return {
        "manifest": manifest,
        "charts": drawn[:3],
        "short": [cell | {"name": cell_name(cell["labels"])} for cell in short],
    }


def searches(store: Store) -> Iterator[dict[str, Any]]:
    for name in store.files.names("searches")[-MOST_SHOWN:]:
        finished = len(store.numbers(f"searches/{name}/results"))
        found: dict[str, Any] = {"name": name, "finished": finished, "proposal": None}
        if proposal := store.read_json_if_there(f"searches/{name}/proposal.json"):
            shares = _summed(
                map(cell_name, proposal["domains"]), zip(proposal["weights"], proposal["shares"], strict=True)
            )
            found |= {
                "proposal": proposal,
                "fit": charts.agreement(
                    proposal["losses"], proposal["trust"]["predictions"], "bits per byte"
                ),
                "weights": _compared(shares, "proposed", "the pool"),
            }
        yield found


def training(store: Store, only_cut: str | None) -> dict[str, Any] | None:
    """Of all runs, or those on one dataset."""
    notes, scores = {}, []
    for name in runs_on(store, only_cut):
        if found := checkpoints(store, f"runs/{name}"):
            notes[name] = found[-1].note
    shown = dict([*notes.items()][-MOST_SHOWN:])
    for name in shown:
        scores += [
            {"run": f"{name}@{step}", **found} for step, found in evaluations(store, f"runs/{name}")[-2:]
        ]
    points = {name: note["curve"] for name, note in shown.items() if note["curve"]}
    chart = charts.curves(points, "tokens", "training loss") if points else None
    return {"runs": shown, "count": len(notes), "chart": chart, "scores": scores} if notes else None


def _summed(
    labels: Iterable[str | None], pairs: Iterable[tuple[float, float]]
) -> dict[str, tuple[float, float]]:
    sums: dict[str, tuple[float, float]] = {}
    for label, (first, second) in zip(labels, pairs, strict=True):
        before = sums.get(name := cell_name({"": label}), (0, 0))
        sums[name] = before[0] + first, before[1] + second
    return sums


def _compared(shares: dict[str, tuple[float, float]], *names: str) -> charts.Chart:
    """The largest, and the rest as one."""
    ranked = sorted(shares.items(), key=lambda each: -max(each[1]))
    if rest := [pair for _, pair in ranked[MOST_BARS:]]:
        ranked[MOST_BARS:] = [(f"{len(rest):,} others", (sum(a for a, _ in rest), sum(b for _, b in rest)))]
    return charts.bars(
        [label for label, _ in ranked],
        {name: [pair[n] for _, pair in ranked] for n, name in enumerate(names)},
    )
