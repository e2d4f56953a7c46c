"""Small tables, as text and as HTML. The first row is the header."""

from html import escape

from graphlab_spark.io.manifests import Manifest

Table = list[list[str]]

HEADINGS = {
    "accuracy": "accuracy",
    "micro_f1": "Micro-F1",
    "macro_f1": "Macro-F1",
    "roc_auc": "ROC AUC",
    "average_precision": "avg precision",
    "recall_at_k": "recall at K",
    "calibration_error": "calibration error",
    "seconds": "seconds",
}
_CLEANING = {
    "rows_read": "rows read",
    "repeats_merged": "repeats merged",
    "self_loops_dropped": "self-loops dropped",
    "zero_weights_dropped": "zero weights dropped",
    "edges_excluded": "edges of excluded nodes dropped",
    "isolated_nodes": "nodes with no edge",
}


def score_table(manifest: Manifest) -> Table:
    rows = manifest["scores"]
    figures = [name for name in HEADINGS if any(name in row for row in rows)]

    def cell(row: dict[str, float], name: str) -> str:
        digits, spread = 1 if name == "seconds" else 3, row.get(f"{name}_std")
        if name not in row:
            return ""
        return f"{row[name]:.{digits}f}" + ("" if spread is None else f" ±{spread:.{digits}f}")

    return [
        ["method", *map(HEADINGS.__getitem__, figures)],
        *([row["method"], *(cell(row, n) for n in figures)] for row in rows),
    ]


def graph_table(graph: Manifest) -> Table:
    kind = ("directed" if graph["directed"] else "undirected") + ", weighted" * graph["weighted"]
    counts = (
        {"nodes": "nodes", "tokens": "steps of walks"}
        if "tokens" in graph
        else {"nodes": "nodes", "edges": "edges", **_CLEANING}
    )
    return [
        ["graph", kind],
        *([text, f"{graph[name]:,}"] for name, text in counts.items() if graph[name]),
    ]


def as_text(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def as_html(table: Table) -> str:
    def line(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{line(table[0], 'th')}{''.join(line(row, 'td') for row in table[1:])}</table>"
