"""The report's charts, as Vega-Lite specifications. Each has a sentence on how to read it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from graphlab_spark.io.manifests import Manifest
from graphlab_spark.report.tables import HEADINGS
from graphlab_spark.report.verdict import main_figure

Spec = dict[str, Any]
_INK = "#2f6690"
_MOST_BARS = 60
_SHARE = {"axis": {"format": "%"}, "scale": {"domain": [0, 1]}}


class Chart(NamedTuple):
    """A chart, with a sentence that says how to read it."""

    title: str
    reading: str
    spec: Spec


def charts(manifest: Manifest, report_data: dict[str, Any]) -> Iterator[Chart]:
    yield from _quality(manifest)
    if "mixing" in report_data:
        yield _mixing(manifest["classes"], *report_data["mixing"])
    if status := manifest.get("status"):
        reading = "Every node has one status. Unreached and isolated nodes got no result."
        yield Chart(
            "Coverage",
            reading,
            _rows({name: n for name, n in status.items() if n}, "status", "nodes"),
        )
    if np.any(report_data.get("confidence", 0)):
        reading = (
            "How sure the inferred labels are. A pile at the left is nodes that the graph says "
            "little about."
        )
        yield Chart(
            "Confidence", reading, _histogram(report_data["confidence"].tolist(), "confidence")
        )
    if len(report_data.get("map", [[]])[0]) > 2:
        yield _map(*report_data["map"])
    yield from _convergence(manifest)
    if counts := manifest.get("previous", {}).get("drift_histogram"):
        reading = (
            "How far each vector moved. A node whose old vector no longer fits its edges counts as "
            "1. Near 0, models that were fitted on the old vectors still work."
        )
        yield Chart("Drift since the previous run", reading, _histogram(counts, "cosine distance"))
    if bins := manifest["graph"].get("degree_histogram"):
        reading = (
            "Nodes by their number of edges, on a log scale. A lone bar far to the right may be a "
            "junk hub."
        )
        nodes = {_band(band): count for band, count in enumerate(bins)}
        ticks = [10**power for power in range(len(str(max(bins))))]
        yield Chart(
            "Degrees",
            reading,
            _columns(nodes, "degree", "nodes", scale={"type": "symlog"}, axis={"values": ticks}),
        )
    seconds = {name: round(s, 2) for name, s in manifest["seconds"].items() if name != "total"}
    yield Chart(
        "Time per stage",
        "Where the time went. Start is Spark's own cost of a task.",
        _rows(seconds, "stage", "seconds"),
    )


def _quality(manifest: Manifest) -> Iterator[Chart]:
    if "scores" in manifest:
        figure = main_figure(manifest)
        scores = {row["method"]: row[figure] for row in manifest["scores"] if figure in row}
        yield Chart(
            "Methods",
            "Longer is better. The table above has the spread.",
            _rows(scores, "method", HEADINGS[figure]),
        )
    if (held := manifest.get("held_out")) and held["nodes"]:
        measured = [
            (name, one)
            for name, one in zip(manifest["classes"], held["by_class"], strict=True)
            if one["nodes"]
        ]
        common = sorted(measured, key=lambda pair: -pair[1]["nodes"])[:_MOST_BARS]
        by_class = {f"{name} ({one['nodes']:,})": one["accuracy"] for name, one in common}
        reading = (
            "The share of each class's hidden labels that came out right; their number is in "
            "brackets."
        )
        yield Chart(
            "Held-out accuracy by class", reading, _rows(by_class, "class", "accuracy", **_SHARE)
        )
        by_degree = {
            f"{_band(b)} ({one['nodes']:,})": one["accuracy"]
            for b, one in enumerate(held["by_degree"])
            if one["nodes"]
        }
        reading = (
            "Nodes with few edges are usually the hardest. The number of labels is in brackets."
        )
        yield Chart(
            "Held-out accuracy by degree", reading, _rows(by_degree, "degree", "accuracy", **_SHARE)
        )


def _convergence(manifest: Manifest) -> Iterator[Chart]:
    if tests := [
        (r, change)
        for r, change in manifest.get("convergence", {}).get("history", [])
        if change > 0
    ]:
        reading = (
            "The change in a round, on a log scale. It should fall steadily until it is under "
            "--tol."
        )
        yield Chart("Convergence", reading, _line(tests, "round", "change", type="log"))
    for name, step in [("loss", "pass"), ("objective", "round")]:
        if len(values := manifest.get(name, [])) > 1:
            spec = _line(list(enumerate(values, 1)), step, name, zero=False)
            yield Chart("Convergence", f"The {name} should fall and then level off.", spec)


def _mixing(classes: list[Any], shown: np.ndarray, counts: np.ndarray) -> Chart:
    names = [str(classes[c]) for c in shown]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    values = [
        {"from": names[a], "to": names[b], "share": round(float(shares[a, b]), 4)}
        for a, b in np.ndindex(shares.shape)
    ]
    axis = {"labelLimit": 90, "labelFontSize": 11 if len(names) <= 25 else 8}
    encoding = {
        "y": _field("from", "nominal", sort=None, axis=axis),
        "x": _field("to", "nominal", sort=None, axis=axis | {"labelAngle": -60}),
        "color": _field(
            "share",
            scale={"range": ["#f7fafc", _INK, "#0b2033"], "domainMin": 0},
            legend={"format": "%"},
        ),
    }
    reading = (
        "Each row shows where a class's edges lead, by given and inferred labels. A dark diagonal "
        "means that linked nodes are alike."
    )
    return Chart(
        "Which classes link to which",
        reading,
        _spec(values, "rect", encoding, min(120 + 28 * len(names), 440)),
    )


def _map(names: list[str], degrees: np.ndarray, vectors: np.ndarray) -> Chart:
    unit = vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
    unit -= unit.mean(axis=0)
    points = (
        np.pad(unit @ np.linalg.eigh(unit.T @ unit)[1][:, :-3:-1], ((0, 0), (0, 1)))
        .round(4)
        .tolist()
    )
    values = [
        {"id": n, "degree": max(int(d), 1), "x": p[0], "y": p[1]}
        for n, d, p in zip(names, degrees, points, strict=True)
    ]
    colour = _field("degree", scale={"type": "log", "scheme": "viridis"})
    spec = _spec(
        values,
        "circle",
        {"x": _field("x", axis=None), "y": _field("y", axis=None), "color": colour},
        380,
    )
    spec["encoding"]["tooltip"] = [_field("id", "nominal"), _field("degree")]
    reading = (
        f"{len(names):,} random nodes along the two main axes of their vectors. Clumps are "
        "communities; hover for ids."
    )
    return Chart("A map of the vectors", reading, spec)


def _band(band: int) -> str:
    return str(band) if band < 2 else f"{2 ** (band - 1):,}–{2**band - 1:,}"


def _field(name: str, kind: str = "quantitative", **more: Any) -> Spec:
    return {"field": name, "type": kind, **more}


def _spec(
    values: list[dict[str, Any]], mark: str, encoding: Spec, height: int = 220, **style: Any
) -> Spec:
    return {
        "data": {"values": values},
        "mark": {"type": mark, "tooltip": True, "color": _INK, **style},
        "encoding": encoding,
        "width": "container",
        "height": height,
    }


def _rows(amounts: dict[str, Any], name: str, unit: str, **more: Any) -> Spec:
    values = [{name: key, unit: amount} for key, amount in amounts.items()]
    names = _field(name, "nominal", sort=None, title=None, axis={"labelLimit": 170})
    height = max(len(values) * (26 if len(values) <= 12 else 13), 70)
    return _spec(values, "bar", {"y": names, "x": _field(unit, **more)}, height)


def _columns(amounts: dict[str, Any], name: str, unit: str, **more: Any) -> Spec:
    values = [{name: key, unit: amount} for key, amount in amounts.items()]
    names = _field(name, "nominal", sort=None, axis={"labelAngle": -45})
    return _spec(values, "bar", {"x": names, "y": _field(unit, **more)})


def _histogram(counts: list[int], name: str) -> Spec:
    values = [
        {name: i / len(counts), "up to": (i + 1) / len(counts), "nodes": n}
        for i, n in enumerate(counts)
    ]
    return _spec(
        values,
        "bar",
        {
            "x": _field(name, bin="binned", title=name),
            "x2": {"field": "up to"},
            "y": _field("nodes"),
        },
    )


def _line(points: list[tuple[Any, Any]], step: str, name: str, **scale: Any) -> Spec:
    values = [{step: x, name: y} for x, y in points]
    encoding = {
        "x": _field(step, axis={"tickMinStep": 1}),
        "y": _field(name, scale=scale, axis={"format": "~g"}),
    }
    return _spec(values, "line", encoding, point={"color": _INK})
