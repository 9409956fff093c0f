"""Figures for Plotly, as plain data. page.js gives them their colours."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

Chart = dict[str, Any]

_LABEL_CHARACTERS = 36
_ROW_PIXELS = 24


def bars(labels: Sequence[str], series: Mapping[str, Sequence[float]], number_format: str = ".1%") -> Chart:
    """Horizontal, with the first label on top."""
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": _plain(name),
            "x": [*values],
            "hovertext": [*map(_plain, labels)],
            "hovertemplate": f"%{{hovertext}}: %{{x:{number_format}}}",
            **(
                {"texttemplate": f"%{{x:{number_format}}}", "textposition": "auto"}
                if len(series) == 1
                else {}
            ),
        }
        for name, values in series.items()
    ]
    layout = {"yaxis": _named_axis(labels), "xaxis": {"tickformat": number_format.replace(".1%", ".3~%")}}
    return _chart(traces, layout | {"showlegend": len(series) > 1, "height": 90 + _ROW_PIXELS * len(labels)})


def spreads(labels: Sequence[str], quantiles: Sequence[Sequence[float]], title: str) -> Chart:
    """Five rising quantiles for each label."""
    names = "lowerfence", "q1", "median", "q3", "upperfence"
    trace = {"type": "box", "orientation": "h", "y": [*range(len(labels))], "hoverinfo": "x"}
    trace |= {name: [*values] for name, values in zip(names, zip(*quantiles, strict=True), strict=True)}
    # A classifier's scores crowd near zero.
    is_crowded = min(map(min, quantiles)) > 0 and max(map(max, quantiles)) > 50 * min(
        each[2] for each in quantiles
    )
    axis = {"title": {"text": title}, "hoverformat": ".3g"} | (
        {"type": "log", "dtick": 1} if is_crowded else {}
    )
    return _chart(
        [trace], {"yaxis": _named_axis(labels), "xaxis": axis, "height": 90 + _ROW_PIXELS * len(labels)}
    )


def share_map(
    rows: Sequence[str], columns: Sequence[str], cells: Mapping[tuple[int, int], tuple[float, str]]
) -> Chart:
    """Each cell has a share, and the key of the panel that a click on it opens."""
    grid = [[cells.get((row, column)) for column in range(len(columns))] for row in range(len(rows))]
    top = max(share for share, _ in cells.values())
    ticks = [top / 16, top / 4, top]
    trace = {
        "type": "heatmap",
        # The root, or small cells would all look empty.
        "z": [[cell and cell[0] ** 0.5 for cell in line] for line in grid],
        "zmin": 0,
        "customdata": [[cell and cell[1] for cell in line] for line in grid],
        "hovertext": [
            [
                cell and f"{_plain(row)} × {_plain(name)}: {percent(cell[0])}"
                for name, cell in zip(columns, line, strict=True)
            ]
            for row, line in zip(rows, grid, strict=True)
        ],
        "hoverinfo": "text",
        "hoverongaps": False,
        "xgap": 2,
        "ygap": 2,
        "colorbar": {
            "tickvals": [t**0.5 for t in ticks],
            "ticktext": [*map(percent, ticks)],
            "thickness": 10,
            "outlinewidth": 0,
        },
    }
    across = _named_axis(columns) | {"autorange": True, "side": "top", "tickangle": -45}
    return _chart(
        [trace],
        {"yaxis": _named_axis(rows), "xaxis": across, "height": 160 + _ROW_PIXELS * max(len(rows), 10)},
    )


def curves(series: Mapping[str, Sequence[Sequence[float]]], x_title: str, y_title: str) -> Chart:
    traces = [
        {
            "name": _plain(name),
            "mode": "lines" if len(points) > 1 else "markers",
            "x": [x for x, _ in points],
            "y": [y for _, y in points],
        }
        for name, points in series.items()
    ]
    return _chart(traces, _titled_axes(x_title, y_title) | {"showlegend": True})


def agreement(measured: Sequence[float], predicted: Sequence[float], unit: str) -> Chart:
    ends = [min(*measured, *predicted), max(*measured, *predicted)]
    traces: list[dict[str, Any]] = [
        {"mode": "markers", "x": [*measured], "y": [*predicted], "hoverinfo": "x+y"},
        {"mode": "lines", "x": ends, "y": ends, "hoverinfo": "skip", "line": {"dash": "dot", "width": 1}},
    ]
    return _chart(traces, _titled_axes(f"measured {unit}", f"predicted {unit}"))


def percent(share: float) -> str:
    return (
        f"{share:.1%}"
        if share >= 0.001 or not share
        else f"{100 * share:.1g}%"
        if share >= 1e-6
        else "<0.0001%"
    )


def _chart(traces: Sequence[Mapping[str, Any]], layout: Mapping[str, Any]) -> Chart:
    return {"data": traces, "layout": {"showlegend": False, "height": 380, **layout}}


def _titled_axes(x_title: str, y_title: str) -> dict[str, Any]:
    return {"xaxis": {"title": {"text": x_title}}, "yaxis": {"title": {"text": y_title}}}


def _named_axis(labels: Sequence[str]) -> dict[str, Any]:
    """By place, so that labels which look like numbers, or alike, stay apart."""
    return {
        "tickvals": [*range(len(labels))],
        "ticktext": [*map(_plain, labels)],
        "autorange": "reversed",
        "showgrid": False,
    }


def _plain(label: str) -> str:
    """Plotly would take tags in it for links and styles."""
    return escape(label[:_LABEL_CHARACTERS] + "…" * (len(label) > _LABEL_CHARACTERS), quote=False)
