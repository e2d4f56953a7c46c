"""Files as people save them, through Spark's readers."""

import gzip

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from support import DATA, needs_data

import graphlab_spark as gl
from graphlab_spark.engine.spark.failures import explained
from graphlab_spark.ingest.encoders import as_numbers
from graphlab_spark.io.reading.columns import edge_columns, label_columns, node_columns
from graphlab_spark.io.reading.names import name_one_thing
from graphlab_spark.io.reading.opening import read
from graphlab_spark.io.reading.scan import Scan

EDGES = [("7", "07", 1.5), ("07", "007", 2.0), ("007", "7", 3.0)]
CLEAN = "src,dst,weight\n7,07,1.5\n07,007,2\n007,7,3\n"


def write(tmp_path, content, name="edges.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def edges_of(spark, path, **options):
    rows = edge_columns(read(spark, gl.Source(path, **options), "edges")).frame.collect()
    return [(*row[:2], *as_numbers(pa.array(row[2:])).tolist()) for row in rows]


def built(edges, **options):
    return gl.Graph.from_edges(edges, **options).built().spec.stored


@pytest.mark.parametrize(
    ("content", "name", "options"),
    [
        (CLEAN, "e.csv", {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), "e.CSV", {}),
        (CLEAN.replace("\n", "\r").rstrip(), "e.csv", {}),
        (gzip.compress(CLEAN.encode()), "e.csv.gz", {}),
        (CLEAN.encode("utf-16"), "e.csv", {"encoding": "utf-16"}),
        (CLEAN.replace(",", "\t"), "e.tsv", {}),
        (CLEAN.replace(",", ";").replace(".", ","), "e.csv", {"decimal": "comma"}),
        ("\n" + CLEAN.replace("\n", "\n\n,,\n"), "e.csv", {}),
        (CLEAN.replace("\n", ",\n"), "e.csv", {}),
        (f"```csv\n{CLEAN}```\n", "e.csv", {}),
        ("```\n7 07 1.5\n07 007 2\n007 7 3\n```\n", "e.txt", {}),
        ("Payments in May,,\nsep=,\n" + CLEAN, "e.csv", {}),
        ("Payments\n" + CLEAN.partition("\n")[2], "e.csv", {"skip_rows": 1}),
        (' Source , "TARGET" , Weight\n 7 , "07",1.5\n07 ,007, 2\n"007",7,3 \n', "e.csv", {}),
        ("when,to,from,weight\n1,07,7,1.5\n2,007,07,2\n3,7,007,3\n", "e.csv", {}),
        (",src,dst,weight\n0,7,07,1.5\n1,07,007,2\n2,007,7,3\n", "e.csv", {}),
        ("от,к,сумма\n7,07,1.5\n07,007,2\n007,7,3\n", "e.csv", {"weight_column": "СУММА"}),
        ("# made up\n% too\n7   07 1.5\n  07\t007 2\n#x\n007 7 3", "e.txt", {}),
        ("7,07,1.5,1700000000\n07,007,2,1700000001\n007,7,3,1700000002\n", "out.edges", {}),
        (CLEAN + "1,x,y,z\n", "e.csv", {"where": "dst != 'x'"}),
        (CLEAN + "# a, b, c, d\n", "e.csv", {}),
        (CLEAN + "1,2,-5\n", "e.csv", {"where": "weight not like '-%'"}),
        (
            "".join(f'{{"src": "{a}", "dst": "{b}", "weight": {w}}}\n' for a, b, w in EDGES),
            "e.jsonl",
            {},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 10 else "",
)
def test_variants_read_as_the_clean_file(spark, tmp_path, content, name, options):
    assert edges_of(spark, write(tmp_path, content, name), **options) == EDGES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), r"7-07: '1,5'.*decimal='comma'"),
        (CLEAN.replace(".", ","), r"more than 3 fields.*edges.csv: 7,07,1,5"),
        (",src,dst,weight\n0,7,8,1\n1,8,9,1\n2,9,7,1,5\n", "more than 4 fields"),
        (CLEAN + "9\n", r"null or blank id.*'9', None"),
        ("1,2,1700000000\n2,3,1700000050\n", "may be a time.*unweighted=True.*weight_column='3'"),
        ("1,2,20270102\n2,3,20270103\n", "may be a time"),
        ("alice,bob\ncarol,dan\n", "may be a header or data. Give header=True or header=False"),
        ("Payments\n1,2\n2,3\n", "If it is a title, give `skip_rows`"),
        ("src,dst\nJosé,Josè\n".encode("latin-1"), "`encoding`"),
        (
            ("src,dst\n" + "a,b\n" * 300 + "José,Josè\n").encode("latin-1"),
            "another encoding.*`encoding`",
        ),
        (CLEAN.encode("utf-16"), "`encoding`"),
        ("src,dst,SRC\n1,2,3\n", "several columns named"),
        ("user_id,item_id\n7,7\n", "`src_type`.*same_type=True"),
        ("", "no rows"),
        ("src,dst\n", "no rows"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_what_is_unclear_is_refused_with_its_cause(spark, tmp_path, content, message):
    with pytest.raises(gl.InputError, match=message):
        built(write(tmp_path, content))


def test_ids_in_a_csv_are_text_as_it_stands(spark, tmp_path):
    names = [
        "7",
        "007",
        "9007199254740993",
        "-4",
        "1" * 22,
        "Ana Lima",
        "北京",
        "a,b",
        'say "hi"',
        "NA",
        "null",
        "#tag",
    ]
    pd.DataFrame({"src": names, "dst": names[1:] + names[:1]}).to_csv(
        tmp_path / "e.csv", index=False
    )
    assert sorted(row.walk[0] for row in gl.walk(tmp_path / "e.csv", walks=1).collect()) == sorted(
        names
    )


def test_the_files_of_a_directory_each_have_a_header(spark, tmp_path):
    write(tmp_path, "src,dst\n1,2\n", "a.csv")
    write(tmp_path, "src,dst\n2,3\n", "b.csv")
    assert (
        sorted(edges_of(spark, tmp_path))
        == sorted(edges_of(spark, tmp_path / "*.csv"))
        == [("1", "2"), ("2", "3")]
    )
    write(tmp_path, "dst,src\n4,3\n", "c.csv")
    with pytest.raises(gl.InputError, match="columns in another order"):
        built(tmp_path)


@pytest.mark.parametrize("kind", ["parquet", "orc", "json", "table"])
def test_partitioned_directories_and_tables(spark, tmp_path, kind):
    frame = spark.createDataFrame(
        [(1, 2, "2027-01-01"), (2, 3, "2027-01-02")], ["from", "to", "day"]
    )
    writer, path = (
        frame.write.partitionBy("day"),
        "table:default.payments" if kind == "table" else tmp_path / "e",
    )
    writer.saveAsTable("payments") if kind == "table" else writer.format(kind).save(str(path))
    assert edges_of(spark, path, where="day >= '2027-01-02'") == [(2, 3)]
    with pytest.raises(gl.InputError, match=r"cannot be filtered by --where.*dya"):
        edges_of(spark, path, where="dya > 1")


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("\ufeffID;Class\r\n1;a b\r\n\r\n2;ü\r\n3;\r\n", {}),
        ("1\ta b\n2\tü\n3\t\n", {}),
        (
            'Export\nuser,note,kind\n1,"two\nlines",a b\n2,,ü\n3,,\n',
            {"skip_rows": 1, "id_column": "user", "label_column": "kind"},
        ),
    ],
)
def test_label_files(spark, tmp_path, content, options):
    table = read(spark, gl.Source(write(tmp_path, content), **options), "labels")
    rows = label_columns(node_columns(table, typed=False)).frame.collect()
    assert list(map(tuple, rows)) == [("1", "a b"), ("2", "ü"), ("3", None)]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\n\n"])
@pytest.mark.parametrize("text", ["plain", '"two\nlines"', '"a, ""b"""', "long " * 3000], ids=len)
@pytest.mark.parametrize("text_column", [None, "text"])
def test_a_field_too_many_is_never_dropped(spark, tmp_path, end, text, text_column):
    def rows(last):
        path = write(tmp_path, end.join(["id,text", *[f"1,{text}"] * 9, f"2,{text},{last}", "3,x"]))
        with explained("Reading"):
            return len(read(spark, gl.Source(path, text_column=text_column), "nodes").raw.collect())

    assert rows(last="") == 11
    with pytest.raises(gl.InputError, match="more than 2 fields"):
        rows(last="lost")


@pytest.mark.parametrize("delimiter", [",", "\t", "|"])
@pytest.mark.parametrize("gap", [",", ", ,,", ',"",""'])
def test_empty_fields_hide_no_field_too_many(spark, tmp_path, delimiter, gap):
    def rows(last):
        content = f'id,text\n1,a\n2\n3,",,"{gap},{last}\n'.replace(",", delimiter)
        with explained("Reading"):
            return read(spark, gl.Source(write(tmp_path, content)), "nodes").raw.collect()

    assert rows(last="") == [("1", "a"), ("2", None), ("3", delimiter * 2)]
    with pytest.raises(gl.InputError, match="more than 2 fields"):
        rows(last="lost")


def test_a_markdown_fence_around_features_is_no_node(spark, tmp_path):
    path = write(tmp_path, "```csv\nid,size\na,1\nb,2\n```\n")
    vectors = gl.embed(gl.Graph.from_edges([("a", "b")], features=path), gl.Spectral(dim=2))
    assert sorted(row.id for row in vectors.collect()) == ["a", "b"]


def test_feature_files_with_gaps_and_decimal_commas(spark, tmp_path):
    path = write(
        tmp_path, "id;name;size;label\n1;x;0,5;9\n2;y;0,6;9\n3;z;7,5;1\n4;w;7,6;1\n5;v;;1\n"
    )
    options = {"edges": [(8, 9)], "features": gl.Source(path, decimal="comma")}
    result = gl.classify(
        gl.Graph.from_edges(**options), {1: "low", 3: "high"}, gl.CorrectAndSmooth()
    )
    assert {row.id: row.label for row in result.where("id < 5").collect()} == {
        1: "low",
        2: "low",
        3: "high",
        4: "high",
    }
    assert gl.facts(result)["features"]["width"] == 1
    with pytest.raises(gl.InputError, match=r"'0,5' at id.*features, decimal='comma'"):
        built([(8, 9)], features=path)


@pytest.mark.parametrize("files", [1, 3, 9])
def test_a_direct_scan_reads_what_spark_reads(spark, tmp_path, files):
    edges = pd.DataFrame(
        {"To": pd.Categorical(list("abcdef") * 15), "from": range(90), "weight": range(90)}
    )
    (tmp_path / "a b%").mkdir()
    for part in range(files):
        edges.astype({"from": "uint8"})[part::files].to_parquet(
            tmp_path / f"a b%/{part}.parquet", row_group_size=7
        )
    graphs = [
        gl.Graph.from_edges(e) for e in (tmp_path / "a b%", spark.read.parquet(f"{tmp_path}/a b%"))
    ]
    assert [bool(graph.inputs["edges 1"].scan) for graph in graphs] == [True, False]
    direct, by_spark = (gl.facts(gl.walk(graph, walks=1))["inputs"]["edges 1"] for graph in graphs)
    assert (direct["rows"], direct["fingerprint"]) == (90, by_spark["fingerprint"])


def test_several_edge_tables_make_one_graph(spark):
    buys = gl.Source(
        pd.DataFrame({"user": [1, 2], "item": ["a", "a"], "weight": [3, 3]}),
        src_type="user",
        dst_type="item",
    )
    follows = gl.Source(pd.DataFrame({"src": [1], "dst": [2]}), src_type="user", dst_type="user")
    facts = built([buys, follows])
    assert (facts["nodes"], facts["edges"], facts["mean_weight"]) == (3, 3, pytest.approx(7 / 3))


def test_objects_in_memory(spark):
    graph = nx.Graph([(0, 1, {"weight": 3}), (1, 2, {"weight": 1})])
    graph.add_node(3)
    frame = nx.to_pandas_edgelist(graph)
    for edges, nodes in [
        (graph, None),
        (scipy.sparse.triu(nx.to_scipy_sparse_array(graph)), None),
        (frame, [3]),
        (pa.table(frame), range(4)),
    ]:
        facts = built(edges, nodes=nodes)
        assert (facts["nodes"], facts["edges"], facts["mean_weight"]) == (4, 2, pytest.approx(2))
    with pytest.raises(gl.InputError, match="all integers or all text"):
        gl.Graph.from_edges(nx.Graph([(1, "a")]))


def test_a_symmetric_matrix_market_file_has_both_directions_and_all_its_nodes(spark, tmp_path):
    path = write(
        tmp_path,
        "%%MatrixMarket matrix coordinate real symmetric\n% x\n5 5 2\n2 1 0.5\n3 2 1.5\n",
        "m.mtx",
    )
    facts = built(path, directed=True)
    assert (facts["nodes"], facts["edges"], facts["mean_weight"]) == (5, 4, pytest.approx(1))


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("id1", "id2", True),
        ("fromUser", "toUser", True),
        ("payer_id", "payee_id", True),
        ("Source", "Target", True),
        ("user_id", "item_id", False),
        ("author", "paper", False),
    ],
)
def test_which_endpoint_names_mean_one_thing(first, second, same):
    assert name_one_thing(first, second) == same


@needs_data
@pytest.mark.parametrize(
    ("name", "expected", "weight"),
    [
        ("as20graph.txt", (6474, 26467, 1323, 12572), None),
        ("karate.edgelist", (34, 78, 0, 77), None),
        ("karate.adjlist", (34, 156, 0, 78), None),
        ("cora.cites", (2708, 5429, 0, 5278), None),
        ("out.foodweb-baydry", (128, 2137, 0, 2106), 2326.913),
        ("chesapeake.mtx", (39, 170, 0, 170), None),
        ("chameleon_edges.csv", (2277, 36101, 50, 31371), None),
        ("edge.csv.gz", (3552, 50000, 0, 50000), None),
        ("higgs-reply_network.edgelist", (38918, 32523, 343, 29552), True),
        ("asoiaf-book1-edges.csv", (187, 684, 0, 684), 7366),
    ],
)
def test_public_files_need_no_flag(spark, name, expected, weight):
    facts = built(DATA / "raw" / name)
    assert (
        tuple(facts[key] for key in ("nodes", "rows_read", "self_loops_dropped", "edges"))
        == expected
    )
    assert facts["weighted"] == bool(weight)
    if weight not in (None, True):
        assert facts["mean_weight"] * facts["edges"] == pytest.approx(weight, rel=1e-5)


@needs_data
def test_cora_content_is_both_features_and_labels(spark):
    content = DATA / "raw/cora.content"
    graph = gl.Graph.from_edges(DATA / "raw/cora.cites", features=content)
    facts = gl.facts(gl.classify(graph, content, gl.CorrectAndSmooth()))
    assert (facts["features"]["width"], facts["status"]["given"], len(facts["classes"])) == (
        1433,
        300,
        7,
    )


def test_a_task_holds_little_of_a_parquet_file_that_it_scans(tmp_path):
    table = pa.table({"src": np.random.default_rng(0).integers(2**62, size=2_000_000)})
    pq.write_table(table, tmp_path / "edges.parquet", row_group_size=50_000)
    scan = Scan([tmp_path / "edges.parquet"], ["src"], table.schema, 1)
    before = pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() for _ in scan.batches([pa.record_batch({"id": [0]})])]
    assert max(held) - before < table.nbytes / 2
