"""The sharded runner, on real Spark, against the in-memory one."""

import pickle
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from graphlab_spark.engine import Footprint, MemoryEngine, Selections, Size, mail, spooling, wire
from graphlab_spark.engine.checkpoints import Checkpoints
from graphlab_spark.engine.failures import explained
from graphlab_spark.engine.plan import make_plan
from graphlab_spark.engine.sharded import EXCHANGES_PER_JOB, ShardedEngine, exchanges_per_job
from graphlab_spark.engine.shuffling import partition_keys
from graphlab_spark.engine.stages import Node, plan_stages
from graphlab_spark.engine.workspace import Workspace
from graphlab_spark.errors import GraphLabError, InputError
from graphlab_spark.files import open_path
from graphlab_spark.graph.compact import Compact, compact


def gossip(engine, rounds):
    """Uses early values late, and values from before a job after it."""
    blocks = engine.blocks
    start = engine.map(lambda block: np.arange(40_000) * (block + 1), engine.numbers())
    state, history = start, []
    for _ in range(rounds):
        inbox = engine.exchange(lambda x: [x + to for to in range(blocks)], state)
        state = engine.map(lambda got, own: (got[0] * 3 + got[-1] + own) % 1009, inbox, start)
        history.append(engine.share(engine.map(np.sum, state)))
        del inbox
    return engine.collect(engine.map(lambda *values: values, *history))


@pytest.mark.parametrize(
    ("blocks", "rounds", "mounted"), [(1, 2, False), (3, 14, True), (3, 14, False)]
)
def test_the_runners_agree(spark, remote, blocks, rounds, mounted):
    engine = ShardedEngine(Workspace(spark, None if mounted else remote), blocks)
    assert gossip(engine, rounds) == gossip(MemoryEngine(blocks), rounds)


def test_each_block_gets_a_partition_of_its_own(spark):
    keys = partition_keys(spark, 7)
    frame = spark.createDataFrame([(key,) for key in keys], "key int")
    placed = frame.repartition(7, "key").selectExpr("key", "spark_partition_id()").collect()
    assert dict(map(tuple, placed)) == {key: block for block, key in enumerate(keys)}


@pytest.mark.parametrize("mounted", [True, False])
def test_an_emptied_file_is_an_error_and_never_a_wrong_result(
    spark, remote, tmp_path_factory, mounted
):
    engine = ShardedEngine(Workspace(spark, None if mounted else remote), 2)
    state = engine.map(np.full, 100_000, engine.numbers())
    assert engine.total(engine.map(np.sum, state)) == 100_000
    folder = state.inner.saved.folder
    local = folder.mounted or Path(
        folder.path.replace("viewfs://lake/data", str(tmp_path_factory.getbasetemp()))
    )
    max(local.iterdir(), key=lambda file: file.stat().st_size).write_bytes(b"")
    with pytest.raises(GraphLabError, match="Saved state is missing"), explained("The job"):
        engine.total(engine.map(np.sum, state))


def test_values_survive_being_cut_up_and_shuffled():
    value = {"large": np.arange(700_000), "small": np.ones(3), "empty": np.empty(0), "text": "é"}
    address = wire.Address(1, 2, 3)
    pieces = list(wire.pieces_of(wire.encode(address, value)))
    random.Random(0).shuffle(pieces)
    decoded = wire.decode(pieces + pieces[:2])[address]
    for name in value:
        assert_array_equal(decoded[name], value[name])
    with pytest.raises(wire.LostState):
        wire.decode(pieces[1:])


def test_a_stage_does_not_carry_the_history_of_the_job():
    node = Node(1, abs, (-1,))
    for slot in range(2, 50):
        node = Node(slot, list, (node,), is_exchange=True, level=node.ready)
    stages = plan_stages([node], blocks=4)
    assert len(stages) == 49
    assert max(len(pickle.dumps(stage)) for stage, _ in stages) < 500


def test_the_plan_follows_size_and_memory():
    rows, gib = lambda size: Footprint(per_node=200, per_pulled_node=32), 1 << 30
    assert make_plan(Size(10**6, 2 * 10**7), rows, None, 4 * gib).runner == "one task"
    large = make_plan(Size(10**9, 4 * 10**10), rows, None, 4 * gib)
    assert large.blocks > 100
    assert large.task_bytes <= 4 * gib
    with pytest.raises(InputError, match=r"1,000,000,000 nodes.*Raise --memory, or raise"):
        make_plan(Size(10**9, 4 * 10**10), rows, 2, 4 * gib)


def test_saved_state_is_used_again_only_under_the_same_key(spark, tmp_path):
    def attempt(key, rounds):
        engine = ShardedEngine(Workspace(spark, None), 2)
        engine.checkpoints = Checkpoints(*open_path(spark, str(tmp_path)), key)
        state = engine.numbers()
        for _ in range(rounds):
            state = engine.map(np.add, engine.share(state), len(key))
            total = engine.total(state)
        return total, engine.checkpoints.skipped

    assert attempt("a", 2) == (10, 0)
    assert attempt("a", 3) == (22, 2)
    assert attempt("other", 2) == (34, 0)
    assert [path.name for path in tmp_path.iterdir()] == ["other"]


def test_200_sharded_rounds_keep_the_plan_and_the_work_directory_small(spark, tmp_path):
    engine = ShardedEngine(Workspace(spark, str(tmp_path)), 2)
    state = engine.numbers()
    for _ in range(200):
        state = engine.map(lambda total: total // 2 + 1, engine.share(state))
        assert state.inner.level <= EXCHANGES_PER_JOB
    assert engine.collect(state) == [200, 200]
    assert len(list(tmp_path.glob("*/*"))) == 1


def test_messages_on_disk_are_deleted_once_they_are_read(spark, tmp_path):
    def send(seen):
        on_disk = sum(1 for _ in tmp_path.glob("*/spool-*/*/from-0"))
        return [max(seen, on_disk)] * 3

    engine = ShardedEngine(Workspace(spark, str(tmp_path)), 3)
    seen = engine.map(int, 0)
    for _ in range(6):
        seen = engine.map(max, engine.exchange(send, seen))
    assert 1 <= engine.total(seen, max) <= 2
    assert not list(tmp_path.glob("*/spool-*"))


@pytest.mark.parametrize("kind", ["array", "compact", "text"])
def test_rows_that_many_blocks_want_are_written_once(tmp_path, kind):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(999, 33)).astype(np.float32)
    values, plain = {
        "array": (rows, np.asarray),
        "compact": (compact(rows), Compact.expanded),
        "text": (pa.array([str(row) for row in rows]), pa.Array.to_pylist),
    }[kind]
    routes = [np.sort(rng.choice(999, size, False)).astype(np.int32) for size in (0, *[700] * 5)]
    for name, cache_bytes in {"whole": 1 << 30, "each": 0}.items():
        mail.write(tmp_path / name, Selections(values, routes), cache_bytes)
        for block, route in enumerate(routes):
            found = plain(mail.read(tmp_path / name, block, len(routes)))
            assert_array_equal(found, np.array(plain(values))[route])
    assert (tmp_path / "whole").stat().st_size < (tmp_path / "each").stat().st_size / 2


def test_a_later_collection_rides_with_the_next_job(spark, tmp_path):
    engine, heard = ShardedEngine(Workspace(spark, None), 2), []
    engine.checkpoints = Checkpoints(*open_path(spark, str(tmp_path)), "key")
    engine.collect_later(engine.map(np.add, engine.numbers(), 5), heard.append)
    assert (engine.total(engine.numbers()), heard) == (1, [[5, 6]])
    assert len(list(tmp_path.glob("key/*.done"))) == 1


def test_large_rounds_get_shorter_jobs(spark, remote):
    workspace = Workspace(spark, remote)
    lengths = [exchanges_per_job(workspace, size) for size in (0, 4 << 30, 1 << 40)]
    assert lengths == [EXCHANGES_PER_JOB, 4, 1]
    assert gossip(ShardedEngine(workspace, 2, exchanges=1), 1) == gossip(MemoryEngine(2), 1)


def test_needs_that_do_not_coincide_are_not_added_up():
    def planned(footprint):
        return make_plan(Size(10**6, 10), lambda size: footprint, 1, 1 << 40).task_bytes

    rows, table, both = Footprint(per_node=1000), Footprint(fixed=3e9), Footprint(fixed=1e9)
    assert planned(rows.or_later(table) + both) == planned(table + both)
    assert planned(rows + table) == planned(table) + 10**9


def test_each_block_is_done_once_and_a_failed_one_is_taken_over(tmp_path):
    failing = spooling._undone_blocks(tmp_path, 20)
    assert next(failing) == 0

    def work(_):
        return [time.sleep(0.01) or block for block in spooling._undone_blocks(tmp_path, 20)]

    with ThreadPoolExecutor(3) as pool:
        shares = pool.map(work, range(3))
        time.sleep(0.2)
        failing.close()
        assert sorted(block for share in shares for block in share) == list(range(20))
