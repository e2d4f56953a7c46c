"""A Python worker that is killed while it writes, under a local master that retries tasks."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import support
from services import wait_until
from sessions import session

import graphlab_spark as gl

EDGES, TRUTH = support.planted(0, nodes=3000)
WALKS = {"walks": 200, "length": 40}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("retries")


@pytest.fixture(scope="module")
def spark(home):
    with session("local[2,4]", home, 0, 2) as spark:
        yield spark


def content(walks):
    return walks.selectExpr("count(*)", "sum(hash(walk))").first()


def failed_tasks(spark):
    return spark.sparkContext._jsc.sc().statusStore().executorList(True).head().failedTasks()


def python_workers():
    ours = psutil.Process().children(recursive=True)
    return [one for one in ours if "pyspark.daemon" in one.parent().cmdline()]


@pytest.fixture(scope="module")
def undisturbed(spark):
    return content(gl.walk(EDGES, **WALKS))


@pytest.mark.parametrize("is_mounted", [True, False])
def test_exactly_the_right_walks_are_published(spark, home, undisturbed, is_mounted):
    name, failed = f"mounted-{is_mounted}", failed_tasks(spark)
    place = home / name if is_mounted else f"viewfs://lake/data/{name}"
    execution = gl.Execution(work_dir=f"{place}/work")
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(gl.walk, EDGES, **WALKS, execution=execution, out=f"{place}/out")
        wait_until(lambda: job.done() or any((home / name).glob("**/attempt-*/**/part-*")))
        for worker in python_workers():
            worker.kill()
    assert gl.facts(job.result())["rows"] == {"": len(TRUTH) * WALKS["walks"]}
    wait_until(lambda: failed_tasks(spark) > failed, 20)
    assert content(spark.read.parquet(f"{place}/out")) == undisturbed
    assert undisturbed[0] == len(TRUTH) * WALKS["walks"]
