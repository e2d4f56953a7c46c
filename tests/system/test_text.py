"""Text files in many dialects, and damaged ones: every row is read, or the error names the line."""

import gzip
import subprocess
import sys

import networkx as nx
import pytest
import scipy.io

import graphlab_spark as gl
from graphlab_spark.engine.spark.failures import explained
from graphlab_spark.io.reading.columns import edge_columns, node_columns
from graphlab_spark.io.reading.feature_columns import feature_columns
from graphlab_spark.io.reading.opening import read

CHAIN = [(f"n{i}", f"n{i + 1}") for i in range(400)]


def text_of(rows, delimiter=",", header=("src", "dst")):
    return "".join(delimiter.join(row) + "\n" for row in [header, *rows] if row)


@pytest.fixture
def rows_of(spark, tmp_path):
    """Write one file, or a dict of them, and read the rows."""

    def rows(content, name="e.csv", role="edges", **options):
        files = content if isinstance(content, dict) else {name: content}
        for file, data in files.items():
            (tmp_path / file).write_bytes(data if isinstance(data, bytes) else data.encode())
        path = tmp_path if isinstance(content, dict) else tmp_path / name
        table = read(spark, gl.Source(path, **options), role)
        with explained("Reading", gl.InputError):
            frame = edge_columns(table).frame if role == "edges" else table.raw
            return list(map(tuple, frame.collect()))

    return rows


@pytest.mark.parametrize("place", [100, 350])
def test_stray_quotes_in_a_tsv_are_text(rows_of, place):
    rows = CHAIN.copy()
    rows[place], rows[place + 9] = ('"Heroes', "x"), ('6" tall', '"Lost')
    rows[place + 20] = ('"Heroes" again', "y")
    assert rows_of(text_of(rows, "\t"), "e.tsv") == rows


@pytest.mark.parametrize("text_column", [None, "text"])
def test_a_quote_inside_a_field_is_text(rows_of, text_column):
    rows = [*CHAIN[:50], ("a", '6" tall'), *CHAIN[50:], ("b", '5" wide'), ("c", '"So" it is')]
    content = text_of(rows, header=("id", "text"))
    assert rows_of(content, role="features", text_column=text_column) == rows


@pytest.mark.parametrize("place", [100, 350])
@pytest.mark.parametrize("later", ["plain", '6"'])
def test_an_unclosed_quote_in_a_csv_is_refused_with_its_line(rows_of, place, later):
    rows = CHAIN.copy()
    rows[place], rows[place + 9] = ("x", '"Heroes'), ("y", later)
    with pytest.raises(gl.InputError, match=r'--quote none.*in e.csv: x,"Heroes'):
        rows_of(text_of(rows))
    assert rows_of(text_of(rows), quote="none") == rows


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_line_break_past_the_head_needs_its_flag(rows_of, delimiter):
    content = text_of([*CHAIN, ("a", '"two\nlines"')], delimiter, ("id", "label"))
    with pytest.raises(gl.InputError, match="--labels-multiline"):
        rows_of(content, role="labels")
    assert rows_of(content, role="labels", multiline=True) == [*CHAIN, ("a", "two\nlines")]


def test_both_escapes_are_understood_past_the_head(rows_of):
    rows = rows_of(text_of([*CHAIN, (r'"a\"b"', "c"), ('"a""b"', '"c,d"')]))
    assert rows[-2:] == [('a"b', "c"), ('a"b', "c,d")]


@pytest.mark.parametrize("delimiter", [",", " ", "::", "\x01"])
def test_delimiters_and_the_null_of_databases(rows_of, delimiter):
    content = text_of([("1", "a"), ("2", r"\N"), ("3", "b")], delimiter, header=None)
    assert rows_of(content, "000000_0", "labels") == [("1", "a"), ("2", None), ("3", "b")]


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        (
            "1::20::5::978300760\n2::21::3::978302109\n",
            "r.dat",
            [("1", "20", "5"), ("2", "21", "3")],
        ),
        ("std::a std::b\nstd::b std::c\n", "e.txt", [("std::a", "std::b"), ("std::b", "std::c")]),
        ("Account.id|Account.id|ref.id\n1|2|9\n", "e.csv", [("1", "2")]),
        ("day|Person.id|Person.id\n5|1|2\n", "e.csv", [("1", "2")]),
        (
            ":END_ID(B),:START_ID(A),:TYPE,weight:int\n1,2,X,3\n",
            "e.csv",
            [("A", "B", "2", "1", "3")],
        ),
        ('"src" "dst"\n"Ana Lima" "Bo"\n', "e.txt", [("Ana Lima", "Bo")]),
        ("src,dst\n'a,b','c'\n'c','d'\n", "e.csv", [("a,b", "c"), ("c", "d")]),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n2 2 1\n", "m.mtx", [(2, 2, "1")]),
    ],
    ids=range(8),
)
def test_files_of_other_programs(rows_of, content, name, expected):
    assert rows_of(content, name) == expected


def test_a_row_that_equals_the_header_is_kept_where_ids_look_like_it(rows_of):
    rows = [("a", "b"), ("b", "a"), ("b", "c")]
    assert rows_of(text_of(rows, header=("a", "b")), header=True) == rows


def test_a_file_in_many_splits_loses_only_its_title(spark, rows_of):
    spark.conf.set("spark.sql.files.maxPartitionBytes", 1000)
    try:
        assert sorted(rows_of(text_of(CHAIN, header=CHAIN[0]), skip_rows=1)) == sorted(CHAIN)
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")


@pytest.mark.parametrize(
    ("encoding", "word", "multiline"),
    [("windows-1252", "€œé", None), ("cp1251", "мир", True), ("shift_jis", "表示", None)],
)
def test_encodings_need_no_spark_setting(rows_of, encoding, word, multiline):
    content = text_of([(word, "b")]).encode(encoding)
    assert rows_of(content, encoding=encoding, multiline=multiline) == [(word, "b")]


WHOLE = text_of(CHAIN)
LONG = gzip.compress(text_of([(str(i * i), str(i)) for i in range(20_000)]).encode())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("part-1.csv", "", "empty file.*part-1.csv"),
        ("part-1.csv.gz", b"", "empty file.*part-1.csv.gz"),
        ("part-1.csv", WHOLE[:-2], "part-1.csv, that ends in the middle of a line"),
        ("part-1.csv.gz", LONG[:40], "part-1.csv.gz"),
        ("part-1.csv.gz", LONG[:-2000], "part-1.csv.gz"),
        ("part-1.csv.gz", LONG[:-4], "part-1.csv.gz"),
        ("part-1.csv", "from,to\n1,2\n", "another header: part-1.csv"),
        ("part-1.csv", "user,friend\n1,2\n", "another header: part-1.csv"),
        ("part-1.csv", "src,dst,weight\n1,2,\n", "another header: part-1.csv"),
        ("part-1.csv", "src;dst\n1;2\n", "another delimiter.*part-1.csv"),
    ],
    ids=range(10),
)
def test_a_bad_part_is_named(rows_of, name, content, message):
    with pytest.raises(gl.InputError, match=message):
        rows_of({"part-0.csv": WHOLE, name: content, "part-2.csv": WHOLE})


def test_parts_may_differ_in_what_changes_no_row(rows_of):
    files = {"a.csv": WHOLE, "b.csv": '\ufeffMay\r\n"SRC","DST"\r\n"x",y\r\n', "c.csv": "n1,z\n"}
    assert sorted(rows_of(files)) == sorted([*CHAIN, ("x", "y"), ("n1", "z")])


def test_parts_in_a_remote_store(spark, tmp_path_factory, remote):
    def rows():
        return read(spark, gl.Source(remote), "edges").raw.count()

    spark.range(4, numPartitions=4).where("id > 1").selectExpr("id", "id + 1").write.csv(remote)
    assert rows() == 2  # Spark leaves its first part empty.
    extra = tmp_path_factory.getbasetemp() / remote.rpartition("/")[2] / "z 1.csv"
    for content, message in [
        ("", "empty file.*z 1.csv"),
        ("1;2\n", "delimiter.*z 1.csv"),
        ("10,20\n" * 200 + "10,2", "z 1.csv, that ends in the middle"),
    ]:
        extra.write_text(content)
        with pytest.raises(gl.InputError, match=message):
            rows()


def features_in(spark, path, cells, **options):
    rows = [(f"n{place}", "1", cell) for place, cell in enumerate(cells)]
    path.write_text(text_of(rows, ";", ("id", "age", "size")))
    table = node_columns(read(spark, gl.Source(path, **options), "features"), typed=False)
    return list(feature_columns(table).used.values())[1:]


@pytest.mark.parametrize("cells", [["12 kg", "", "7.5 kg"], ["$5", "$1,200.50"], ["5%", "10%"]])
def test_a_feature_with_a_unit_is_not_left_out(spark, tmp_path, cells):
    with pytest.raises(gl.InputError, match=r"unit in column 'size'.*--feature-columns"):
        features_in(spark, tmp_path / "f.csv", cells)
    assert features_in(spark, tmp_path / "f.csv", cells, feature_columns="age") == ["age"]


def test_a_feature_that_starts_late_is_used_and_a_code_is_not(spark, tmp_path):
    assert features_in(spark, tmp_path / "f.csv", [""] * 300 + ["4"]) == ["age", "size"]
    assert features_in(spark, tmp_path / "f.csv", ["3G", "4G", "5G"]) == ["age"]


def test_neo4j_nodes_have_their_type(spark, tmp_path):
    (tmp_path / "n.csv").write_text("name,key:ID(A),:LABEL\nAna,1,x\n")
    table = node_columns(read(spark, gl.Source(tmp_path / "n.csv"), "labels"), typed=True)
    assert table.frame.collect() == [("A", "1")]


@pytest.mark.parametrize("ending", ["graphml", "gml", "net", "mat"])
def test_the_error_for_another_format_has_a_line_that_reads_it(spark, tmp_path, ending):
    graph, path = nx.path_graph(4), tmp_path / f"g.{ending}"
    if ending == "mat":
        scipy.io.savemat(path, {"network": nx.to_scipy_sparse_array(graph)})
    else:
        getattr(nx, f"write_{'pajek' if ending == 'net' else ending}")(graph, path)
    with pytest.raises(gl.InputError, match="format, which Spark does not read") as refusal:
        gl.Graph.from_edges(path)
    line = str(refusal.value).rpartition(": ")[2]
    feed = eval(line, {"gl": gl, "networkx": nx, "scipy": scipy}).inputs["edges 1"]
    assert {frozenset(map(int, row[:2])) for row in feed.frame.collect()} == set(
        map(frozenset, graph.edges)
    )


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("Payments\nsrc,dst\n1,2\n", "above the header are skipped"),
        ("payer,shop\n1,2\n", "'payer,shop' is taken for a header"),
        ("1 2 5\n#tag 3 1\n", "'#tag 3 1' are skipped as comments"),
    ],
)
def test_guesses_are_logged(rows_of, caplog, content, warning):
    assert rows_of(content, "e.txt")[0][:2] == ("1", "2")
    assert warning in caplog.text


def test_the_sniffer_is_not_loaded_with_the_package():
    code = "import sys, graphlab_spark.io.reading.opening; sys.exit('duckdb' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
