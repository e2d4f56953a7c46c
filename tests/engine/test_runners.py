"""Every runner, against the in-memory engine."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from programs import OPERATIONS, counting, interpret
from pyspark import TaskContext
from runners import on_spark, on_threads

import graphlab_spark as gl
from graphlab_spark.engine import MemoryEngine
from graphlab_spark.engine.errors import PeerLost
from graphlab_spark.engine.spark.attempt import partition_keys
from graphlab_spark.engine.spark.checkpoints import Checkpoints
from graphlab_spark.engine.workers.stages import Deferred, plan_stages
from graphlab_spark.errors import InputError
from graphlab_spark.files import open_path

STEPS = st.lists(st.tuples(st.sampled_from(OPERATIONS), *[st.integers(0, 9)] * 2), max_size=16)
EVERY_STEP = [(operation, n, n + 1) for n, operation in enumerate(OPERATIONS + OPERATIONS[:4])]
SEEDED = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


@settings(SEEDED, max_examples=60)
@given(
    STEPS,
    st.integers(1, 5),
    st.lists(st.integers(1, 3), min_size=1, max_size=3),
    st.sampled_from([None, 0, 200_000]),
    st.sampled_from([0, 1e9]),
    st.booleans(),
)
def test_resident_workers_agree_whatever_they_spill_and_wherever_they_resume(
    steps, blocks, workers, capacity, interval, encrypted
):
    program, workers = interpret(steps, 10_000), [min(count, blocks) for count in workers]
    found, _ = on_threads(program, blocks, workers, capacity, interval, encrypted)
    assert found == program(MemoryEngine(blocks))


@pytest.mark.parametrize(
    ("workers", "transport", "mounted"),
    [(1, "direct", False), (2, "direct", True), (2, "shuffle", False)],
)
@settings(SEEDED, max_examples=2)
@given(steps=STEPS)
@example(steps=EVERY_STEP)
def test_the_runners_on_spark_agree(spark, remote, workers, transport, mounted, steps):
    program, work_dir = interpret(steps, 40_000), None if mounted else remote
    found, ran = on_spark(
        spark, program, blocks=3, workers=workers, transport=transport, work_dir=work_dir
    )
    assert found == program(MemoryEngine(3))
    assert (ran["workers"], ran["checkpoints"]) == (workers, 0)


@pytest.mark.parametrize("mounted", [True, False])
def test_a_later_run_resumes_on_other_workers_or_another_transport(
    spark, remote, tmp_path, mounted
):
    def run(program, key="same", **execution):
        checkpoints = Checkpoints.for_key(*open_path(spark, place), key)
        return on_spark(spark, program, checkpoints, **execution)

    place = str(tmp_path) if mounted else remote
    with pytest.raises(Exception, match="the driver dies"):
        run(counting(3, fail_at=1), workers=2, checkpoint_interval=0)
    expected = counting(3)(MemoryEngine(2))
    found, ran = run(counting(3), **({"workers": 1} if mounted else {"transport": "shuffle"}))
    assert (found, ran["blocks"], ran["resumed_from_checkpoint"]) == (expected, 2, 1)
    assert run(counting(3), "other", blocks=2)[1]["resumed_from_checkpoint"] == 0
    assert "same" not in open_path(spark, place)[0].names(place)


@pytest.mark.parametrize("mounted", [True, False])
def test_an_emptied_checkpoint_is_computed_again(spark, remote, tmp_path_factory, mounted):
    local = Path(remote.replace("viewfs://lake/data", str(tmp_path_factory.getbasetemp())))
    files, place = open_path(spark, str(local) if mounted else remote)
    with pytest.raises(Exception, match="the driver dies"):
        on_spark(spark, counting(2, 1), Checkpoints(files, place), blocks=2, checkpoint_interval=0)
    max(local.glob("*/*"), key=lambda file: file.stat().st_size).write_bytes(b"")
    found, ran = on_spark(spark, counting(2), Checkpoints(files, place), blocks=2)
    assert (found, ran["resumed_from_checkpoint"]) == (counting(2)(MemoryEngine(2)), 0)


def test_an_error_on_any_worker_reaches_the_driver_as_it_is(spark):
    def refuse(block):
        if block == 1:
            raise InputError("Block 1 has a bad row.")
        return [block] * 2

    def program(engine):
        return engine.collect(engine.exchange(refuse, engine.numbers()))

    with pytest.raises(InputError, match=r"^Block 1 has a bad row\.$"):
        on_spark(spark, program, workers=2)


def test_a_lone_worker_needs_no_barrier(spark):
    found, _ = on_spark(spark, lambda engine: type(TaskContext.get()).__name__, blocks=3)
    assert found == "TaskContext"


def test_nobody_waits_for_a_worker_that_has_died():
    def program(engine):
        return engine.collect(engine.exchange(lambda b: [1 // (b - 2)] * 3, engine.numbers()))

    with pytest.raises(PeerLost):
        on_threads(program, 3, [3])


def test_200_rounds_leave_nothing_behind_in_a_worker():
    def program(engine):
        state = engine.map(np.full, 20_000, engine.numbers())
        for _ in range(200):
            state = engine.map(lambda total: total // 4 + 1, engine.share(state))
        worker = engine._member.worker
        return engine.total(engine.map(np.max, state)), len(worker._values | worker._parcels)

    (total, slots), (members,) = on_threads(program, 4, [2], capacity=6_000_000)
    assert total == 4 * 200 + 4 * ((0 + 1 + 2 + 3) // 4)
    assert slots < 10
    assert members[0].worker.store.spilled_bytes == 0


def test_each_worker_gets_a_partition_of_its_own(spark):
    keys = partition_keys(spark, 7)
    frame = spark.createDataFrame([(key,) for key in keys], "key int")
    placed = frame.repartition(7, "key").selectExpr("key", "spark_partition_id()").collect()
    assert dict(map(tuple, placed)) == {key: worker for worker, key in enumerate(keys)}


def test_a_stage_does_not_carry_the_history_of_the_job():
    value = Deferred(1, abs, (-1,))
    for slot in range(2, 50):
        value = Deferred(slot, list, (value,), is_exchange=True, stage=value.ready)
    stages = plan_stages([value], [])
    assert len(stages) == 49
    assert max(len(pickle.dumps(stage)) for stage in stages) < 500


@pytest.mark.parametrize("mounted", [True, False])
def test_inputs_that_spark_reads_in_one_task_are_all_read(spark, remote, mounted):
    tables = [spark.createDataFrame([(n, n + 1)], ["src", "dst"]).coalesce(1) for n in range(3)]
    execution = gl.Execution(work_dir=None if mounted else remote)
    walks = gl.walk(gl.Graph.from_edges(tables), walks=1, execution=execution)
    assert gl.facts(walks)["graph"]["edges"] == 3


def test_changing_a_collected_value_does_not_change_a_later_replay():
    def program(engine):
        (counts,) = engine.collect(engine.map(np.ones, 5000))
        counts += 1
        return [engine.total(engine.map(np.sum, counts)) for _ in range(3)]

    assert on_threads(program, 1, [1], interval=0)[0] == [10_000] * 3


def test_a_value_that_takes_several_files_is_restored_whole(spark, remote):
    def program(engine):
        large = engine.map(np.arange, 5_000_000)
        engine.flush()
        return engine.total(engine.map(lambda x: int((x != np.arange(len(x))).sum()), large))

    wrong, ran = on_spark(spark, program, work_dir=remote, checkpoint_interval=0)
    assert (wrong, ran["checkpoints"]) == (0, 2)
