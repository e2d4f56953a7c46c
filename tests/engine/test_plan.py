from dataclasses import replace

import pytest

from graphlab_spark.engine import Footprint, Size
from graphlab_spark.engine.execution import Execution
from graphlab_spark.engine.plan import Cluster, Planner
from graphlab_spark.errors import InputError

GIB = 1 << 30
SMALL, MILLION, BILLION = Size(3000, 60_000), Size(10**6, 2 * 10**7), Size(10**9, 4 * 10**10)
CLUSTER = Cluster(places=50, cores=1, memory=16 * GIB)
ROWS = Footprint(per_node=200, per_pulled_node=32)


def plan(size, cluster=CLUSTER, footprint=ROWS, sharding=None, **execution):
    return Planner(size, lambda size: footprint, Execution(**execution)).plan(cluster, sharding)


def test_larger_jobs_get_more_of_the_executors():
    workers = [plan(size).workers for size in (SMALL, MILLION, BILLION)]
    assert 1 == workers[0] < workers[1] < workers[2] == 50
    assert plan(MILLION, replace(CLUSTER, places=2)).workers == 2
    assert plan(MILLION, replace(CLUSTER, cores=16)).threads == 16


def test_what_does_not_fit_is_cut_into_blocks_that_spill():
    roomy, tight = (plan(MILLION, Cluster(1, 2, memory)) for memory in (4 * GIB, GIB // 2))
    assert (roomy.sharding.blocks, roomy.capacity) == (1, None)
    assert tight.sharding.blocks > 1
    assert tight.capacity is not None
    assert tight.task_bytes <= GIB // 2


def test_a_refusal_has_the_figures_and_the_way_out():
    with pytest.raises(InputError, match=r"1,000,000,000 nodes.*Raise --memory, or raise"):
        plan(BILLION, blocks=2, memory="4g")


def test_no_cluster_refuses_a_tiny_graph():
    assert plan(SMALL, Cluster(2, 2, 0), ROWS + Footprint(fixed=2e8)).sharding.blocks == 1


def test_the_shuffle_is_explained_and_used_only_where_it_pays():
    dynamic = replace(CLUSTER, obstacle="Turn off dynamic allocation")
    assert str(plan(SMALL, dynamic)).startswith("1 worker")
    assert not plan(SMALL, dynamic).shuffles
    large = plan(BILLION, dynamic)
    assert large.task_bytes <= 16 * GIB
    assert str(large).endswith("through Spark's shuffle. Turn off dynamic allocation")


def test_a_resumed_job_keeps_its_blocks_on_fewer_executors():
    first = plan(BILLION)
    again = plan(BILLION, replace(CLUSTER, places=7), sharding=first.sharding)
    assert (again.workers, again.sharding) == (7, first.sharding)
    assert again.task_bytes <= 16 * GIB


def test_needs_that_do_not_coincide_are_not_added_up():
    def planned(footprint):
        return plan(Size(10**6, 10), Cluster(1, 1, 1 << 40), footprint).task_bytes

    rows, table, both = Footprint(per_node=1000), Footprint(fixed=3e9), Footprint(fixed=1e9)
    assert planned(rows.or_later(table) + both) == planned(table + both)
    assert planned(rows + table) == planned(table) + 10**9
