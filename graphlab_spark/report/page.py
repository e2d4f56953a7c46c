"""Puts the report together: one file that needs no network."""

import json
import os
from contextlib import suppress
from functools import cache
from html import escape
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from graphlab_spark.io.manifests import Manifest
from graphlab_spark.report.charts import charts
from graphlab_spark.report.tables import Table, as_html, graph_table, score_table
from graphlab_spark.report.verdict import verdict


def render(manifest: Manifest, report_data: dict[str, Any]) -> str:
    tone, headline, details = verdict(manifest)
    drawn, method = list(charts(manifest, report_data)), manifest["parameters"].get("method")
    sections = [
        _section(chart.title, chart.reading, '<div class="chart"></div>') for chart in drawn
    ]
    sections += [
        _section(title, reading, as_html(table)) for title, reading, table in _tables(manifest)
    ]
    scores = ""
    if "scores" in manifest:
        reading = "The mean over the splits, ± the standard deviation."
        scores = _section("Scores", reading, as_html(score_table(manifest)))
    return Template(files(__package__).joinpath("page.html").read_text("utf-8")).substitute(
        title=escape(manifest["command"] + f" · {method}" * bool(method)),
        subtitle=escape(
            f"{manifest['finished']} · {manifest['execution']['runner']} · "
            f"{manifest['seconds']['total']:,.1f} s"
        ),
        tone=tone,
        headline=escape(headline),
        details="".join(f"<p>{escape(text)}</p>" for text in details),
        scores=scores,
        sections="\n".join(sections),
        # Without "<", no text can end the script element.
        specs=json.dumps([chart.spec for chart in drawn]).replace("<", "\\u003c"),
        library=_chart_library(),
    )


def _tables(manifest: Manifest) -> list[tuple[str, str, Table]]:
    graph = manifest["graph"]
    tables = [("The graph", "Its size, and what cleaning changed.", graph_table(graph))]
    if "hubs" in graph:
        hubs = [["id", "degree"], *([hub["id"], f"{hub['degree']:,}"] for hub in graph["hubs"])]
        tables.append(
            (
                "The largest hubs",
                "--exclude-nodes and --max-degree drop the edges of junk ones.",
                hubs,
            )
        )
    settings = [
        [name, str(value)[:120]]
        for name, value in manifest["parameters"].items()
        if value not in (None, False) and name != "methods"
    ]
    inputs = [[name, facts["source"]] for name, facts in manifest["inputs"].items()]
    return [
        *tables,
        ("The run", "_manifest.json has all of it.", [["setting", "value"], *inputs, *settings]),
    ]


def _section(title: str, reading: str, body: str) -> str:
    return f"<section><h2>{escape(title)}</h2><p>{escape(reading)}</p>{body}</section>"


@cache
def _chart_library() -> str:
    """Vega-Lite. Bundling it takes over a second, so it is kept beside the compiled kernels."""
    kept = Path(__file__).with_name("__pycache__") / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return kept.read_text("utf-8")
    import vl_convert

    bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(OSError):
        kept.parent.mkdir(exist_ok=True)
        unfinished = kept.with_suffix(f".{os.getpid()}")
        unfinished.write_text(bundle, "utf-8")
        unfinished.replace(kept)
    return bundle
