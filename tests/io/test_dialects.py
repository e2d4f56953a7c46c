"""Tables that pandas, Spark and `csv` write in many dialects read back unchanged."""

import csv

import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import graphlab_spark as gl
from graphlab_spark.io.reading.columns import edge_columns
from graphlab_spark.io.reading.opening import read

ids = st.text("ab07é北 ,;|\t\n\"'\\#", min_size=1, max_size=5).map(lambda text: f"x{text}y") | (
    st.sampled_from(["7", "007", '"', '"a', 'a"', '"a"', "a\\", "NA", "#tag", "'s", '","', "a::b"])
)


@pytest.mark.parametrize("writer", ["pandas", "csv", "spark"])
@settings(max_examples=8, derandomize=True, database=None, deadline=None, phases=[Phase.generate])
@given(
    edges=st.lists(st.tuples(ids, ids, st.sampled_from(["1", "2.5"])), min_size=1, max_size=8),
    delimiter=st.sampled_from(",\t;|"),
    quote_all=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_a_written_table_reads_back(
    spark, tmp_path_factory, writer, edges, delimiter, quote_all, encoding, line_end
):
    path, columns = tmp_path_factory.mktemp("dialect") / "e.csv", ["src", "dst", "weight"]
    style = {"quoting": csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL}
    style["lineterminator"] = line_end
    frame = pd.DataFrame(edges, columns=columns)
    if writer == "pandas":
        frame.to_csv(path, sep=delimiter, encoding=encoding, **style)
    elif writer == "csv":
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=delimiter, **style).writerows([columns, *edges])
    else:
        encoding = "utf-8"
        written = spark.createDataFrame(frame).coalesce(1).write
        written.csv(str(path), sep=delimiter, header=True, quoteAll=quote_all)
    table = edge_columns(read(spark, gl.Source(path, encoding=encoding), "edges"))
    assert list(map(tuple, table.frame.collect())) == edges
