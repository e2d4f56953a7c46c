"""Formats that Spark does not read, each with the line of Python that does."""

import re

from graphlab_spark.io.reading.columns import SourceTable

_READERS = {
    "graphml": ("GraphML", "networkx.read_graphml({})"),
    "gml": ("GML", "networkx.read_gml({}, label='id')"),
    "gexf": ("GEXF", "networkx.read_gexf({})"),
    "net": ("Pajek", "networkx.read_pajek({})"),
    "mat": ("MATLAB", "scipy.io.loadmat({})['network']"),
    "npz": ("SciPy", "scipy.sparse.load_npz({})"),
    "xlsx": ("Excel", "pandas.read_excel({})"),
    "xls": ("Excel", "pandas.read_excel({})"),
}
# Plain edge lists are sometimes given these endings too.
_SIGNS = {"net": r"(?im)^\s*\*(vertices|network)", "mat": "MATLAB|\x00"}


def refuse_other_formats(table: SourceTable, name: str, head: list[str]) -> None:
    ending = re.sub(r"\.(gz|bz2)$", "", name).rpartition(".")[2]
    if table.source.format or ending not in _READERS:
        return
    if re.search(_SIGNS.get(ending, ""), "\n".join(head)):
        format_name, reader = _READERS[ending]
        call = reader.format(repr(table.source.describe()))
        line = f"gl.Graph.from_edges({call})" if table.role == "edges" else call
        variable = ", with your matrix's name for 'network'" * (ending == "mat")
        raise table.error(
            f"are in {format_name} format, which Spark does not read. Read them from "
            f"Python{variable}: {line}"
        )
