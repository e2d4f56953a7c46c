"""What is read from Parquet, ORC, JSON and lake tables is what they hold, or the job refuses."""

import uuid
from itertools import pairwise

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

import graphlab_spark as gl
from graphlab_spark.io.reading.columns import edge_columns
from graphlab_spark.io.reading.opening import read

EDGES = pa.table({"src": [1, 2], "dst": [2, 3]})
WRITERS = {
    "parquet": pq.write_table,
    "orc": orc.write_table,
    "json": lambda table, path: table.to_pandas().to_json(path, orient="records", lines=True),
}


def write(path, table=EDGES):
    path.parent.mkdir(parents=True, exist_ok=True)
    WRITERS[path.suffix[1:]](table, path)
    return path


def through_hadoop(path, tmp_path_factory):
    return f"viewfs://lake/data/{path.relative_to(tmp_path_factory.getbasetemp())}"


def rows(spark, path, **options):
    return read(spark, gl.Source(path, **options), "edges").raw


@pytest.mark.parametrize(
    ("kind", "length", "is_remote"),
    [
        *((kind, length, False) for kind in WRITERS for length in (0, 30)),
        ("parquet", 0, True),
        ("parquet", 30, True),
    ],
)
def test_an_empty_or_truncated_part_is_named(
    spark, tmp_path, tmp_path_factory, kind, length, is_remote
):
    parts = [write(tmp_path / "a b%" / f"part-{number}.{kind}") for number in range(3)]
    parts[1].write_bytes(parts[1].read_bytes()[:length])
    path = through_hadoop(tmp_path / "a b%", tmp_path_factory) if is_remote else tmp_path / "a b%"
    with pytest.raises(gl.InputError, match=f"part-1.{kind}"):
        gl.Graph.from_edges(path).built()


def test_the_empty_first_part_that_spark_writes_is_no_damage(spark, tmp_path):
    edges = spark.range(4, numPartitions=2).where("id > 1").selectExpr("id src", "id + 1 dst")
    edges.write.json(f"{tmp_path}/e")
    with pytest.warns(gl.GraphLabWarning, match="empty file .*part-00000"):
        assert gl.Graph.from_edges(tmp_path / "e").inputs["edges 1"].frame.count() == 2


@pytest.mark.parametrize(
    ("kind", "later"),
    [("parquet", [2.0**60, 1.0]), ("parquet", ["007", "7"]), ("orc", ["007", "7"])],
)
def test_a_later_file_with_other_ids_is_not_cast(spark, tmp_path, kind, later):
    write(tmp_path / f"a.{kind}")
    write(tmp_path / f"b.{kind}", pa.table({"src": later, "dst": [2, 3]}))
    with pytest.raises(gl.InputError, match=r"(?i)schema"):
        gl.Graph.from_edges(tmp_path).built()


@pytest.mark.parametrize(
    ("marker", "data", "way_out"),
    [
        ("_delta_log/00000.json", "day=d1/hour=1", "Delta table at .*/t.*Give that directory"),
        (".hoodie/hoodie.properties", "2027/01", "Hudi table at .*/t.*Give its name"),
        ("metadata/00001-a.metadata.json", "data/day=d1", "Iceberg table at .*/t.*Give its name"),
    ],
)
def test_the_files_of_a_lake_table_are_not_read_as_plain_files(
    spark, tmp_path, marker, data, way_out
):
    table = tmp_path / "t"
    file = write(table / data / "part-0.parquet")
    (table / marker).parent.mkdir()
    (table / marker).write_text("{}")
    patterns = [f"{table}/{data[:-1]}*", f"{tmp_path}/*/{data}"]
    for path in [file, file.parent, *patterns, *[table] * ("delta" not in marker)]:
        with pytest.raises(gl.InputError, match=way_out):
            rows(spark, path)
    with pytest.raises(gl.InputError, match="deleted rows"):
        rows(spark, table, format="parquet")
    assert rows(spark, write(tmp_path / "beside.parquet")).columns == ["src", "dst"]


@pytest.mark.parametrize("is_remote", [False, True])
def test_nanosecond_times_and_uuids_are_read(spark, tmp_path, tmp_path_factory, is_remote):
    times = pd.to_datetime(["2027-01-02 03:04:05.123456789", "1969-12-31 23:59:59.999999999"])
    frame = pd.DataFrame({"dst": [2, 3], "at": times, "utc": times.tz_localize("UTC")})
    frame = frame.assign(
        kind=pd.Categorical(["a", "b"]), n=pd.array([1, 2], "uint8"), gap=times - times
    )
    ids = [uuid.UUID(int=number).bytes for number in (1, 2)]
    table = pa.table(frame.assign(none=None)).append_column("src", pa.array(ids, pa.uuid()))
    write(tmp_path / "day=1/a.parquet", table)
    path = through_hadoop(tmp_path, tmp_path_factory) if is_remote else tmp_path
    settings = spark.sql("set").collect()
    found = rows(spark, path).selectExpr("string(at)", "unix_micros(utc)", "*").collect()
    assert [row[0] for row in found] == ["2027-01-02 03:04:05.123456", "1969-12-31 23:59:59.999999"]
    assert [row[1] for row in found] == list(times.astype("int64") // 1000)
    assert [(row.src, row.n, row.day) for row in found] == [(ids[0], 1, 1), (ids[1], 2, 1)]
    assert rows(spark, path, where="at > '2027-01-01'").count() == 1
    assert spark.sql("set").collect() == settings


@pytest.mark.parametrize("is_remote", [False, True])
def test_files_with_times_in_two_units_are_refused(spark, tmp_path, tmp_path_factory, is_remote):
    def add(name, unit, day):
        times = pa.array(pd.to_datetime([day, None])).cast(pa.timestamp(unit))
        write(tmp_path / f"{name}.parquet", EDGES.append_column("at", times))

    path = through_hadoop(tmp_path, tmp_path_factory) if is_remote else tmp_path
    add("a", "ns", "2027-01-02")
    add("b", "ns", "1970-01-02")
    assert rows(spark, path).where("at < '1971-01-01'").count() == 1
    add("c d", "us", "2027-01-03")
    with pytest.raises(gl.InputError, match=r"'at'.*c d\.parquet"):
        rows(spark, path)


@pytest.mark.parametrize(
    ("header", "ends"),
    [
        ("target,weight,date", None),
        ("source,weight,x", None),
        ("to,createdAt", None),
        ("user,weight,timestamp", None),
        ("user,target,weight", ("user", "target")),
        ("target,weight,user_id", ("user_id", "target")),
        ("user,item", ("user", "item")),
    ],
)
def test_a_missing_end_is_not_made_of_another_column(spark, header, ends):
    frame = spark.range(1).selectExpr(*(f"id as `{name}`" for name in header.split(",")))
    table = read(spark, gl.Source(frame), "edges")
    if ends:
        assert (edge_columns(table).used["src"], table.used["dst"]) == ends
    else:
        with pytest.raises(gl.InputError, match=header.replace(",", ", ")):
            edge_columns(table)


def test_a_saved_graph_that_lost_features_or_edges_is_refused(spark, tmp_path):
    graph = gl.Graph.from_edges(EDGES, features=pd.DataFrame({"id": [1, 2, 3], "x": [1, 5, 2]}))
    graph.save(tmp_path / "g")
    for name, use in (("edges", gl.Graph.to_graphframe), ("features", gl.walk)):
        part = max((tmp_path / "g" / name).glob("*.parquet"), key=lambda p: p.stat().st_size)
        pq.write_table(pq.read_table(part)[1:], part)
        part.with_name(f".{part.name}.crc").unlink(missing_ok=True)
        with pytest.raises(gl.InputError, match="damaged"):
            use(gl.Graph.load(tmp_path / "g"))


@pytest.mark.parametrize("name", [float, lambda number: uuid.UUID(int=number << 99)])
def test_every_command_gives_floats_and_uuids_back(spark, name):
    ids = [getattr(name(number), "bytes", name(number)) for number in range(4)]
    graph = gl.Graph.from_edges(list(pairwise(ids)))
    as_text = {str(name(0)): "a", str(name(3)): "b"}
    labels = gl.classify(graph, as_text, gl.Relational(max_iter=2)).sort("id").collect()
    assert [(row.id, row.label) for row in labels] == list(zip(ids, "aabb", strict=True))
    ranked = gl.rank(graph, ids[:1], max_iter=5).sort("id").collect()
    assert [(row.id, row.nearest_seed) for row in ranked] == [(one, ids[0]) for one in ids[1:]]
    walks = gl.walk(graph, walks=1, length=4)
    assert sorted(row.id for row in gl.embed(gl.Graph.from_walks(walks)).collect()) == ids
