"""A standalone cluster on loopback, whose work directory and output only Spark can reach.

BENCH_ONLY picks some of the works. BENCH_RELEASE names a checkout of another release to time.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import support
from system.services import ROOT, running, standalone
from traffic import counted

import graphlab_spark as gl
from benchmarks.harness import CACHE, HERE, graph_path, peer_python, row, table, timed, wanted
from benchmarks.peaks import peak_memory
from benchmarks.suites.jobs import graphframes_jars
from graphlab_spark.classification.classify import LabelOptions, classify
from graphlab_spark.cli.resources import SHUFFLE_SETTINGS
from graphlab_spark.embedding.embed import embed

STORE = "viewfs://bench/store"
WORKS = ["auto:1m", "spectral:1m", "deepwalk:100k", "bp:1m", "walk:1m"]
REPEATS = int(os.environ.get("BENCH_REPEATS", 3))


@contextmanager
def submitter(
    executors: int, cores: int, settings: dict[str, Any], python: Path | str = sys.executable
) -> Iterator[Any]:
    """A function that runs spark-submit and returns its output. No executors is a local master.

    The cluster runs the Spark of `python`.
    """
    (home,) = Path(python).parents[1].glob("lib/*/site-packages/pyspark")
    with (
        tempfile.TemporaryDirectory() as scratch,
        standalone(Path(scratch), "6g", cores, SPARK_HOME=str(home)) as found,
    ):
        usual = {
            "spark.master": found[0] if executors else f"local[{cores}]",
            "spark.cores.max": max(executors, 1) * cores,
            "spark.executor.cores": cores,
            "spark.executor.memory": "2g",
            "spark.driver.memory": "2g",
            "spark.ui.enabled": "false",
            "spark.log.level": "ERROR",
            "spark.hadoop.fs.viewfs.mounttable.bench.link./store": f"file:{scratch}/store",
        }
        code = os.environ.get("BENCH_RELEASE", str(ROOT))
        settings = usual | {"spark.executorEnv.PYTHONPATH": code} | settings
        environment = {"PYSPARK_PYTHON": str(python), "PYTHONPATH": code, "SPARK_HOME": str(home)}

        def submit(*arguments: object) -> str:
            flags = [f"--conf={key}={value}" for key, value in settings.items()]
            log, command = Path(scratch) / "log", [home / "bin/spark-submit", *flags, *arguments]
            with running(command, log, **environment) as driver:
                assert driver.wait() == 0, log.read_text()[-5000:]
            return log.read_text()

        submit.store = Path(scratch) / "store"

        yield submit


def timed_works(
    title: str,
    works: list[str],
    executors: int,
    cores: int = 1,
    settings: dict[str, Any] | None = None,
    **execution: Any,
) -> dict[str, dict[str, Any]]:
    """Each work's figures, with the median of its seconds."""
    works = list(filter(wanted, works))
    for name in {"1m", *(work.partition(":")[2] for work in works)}:
        graph_path(name)
    with submitter(executors, cores, settings or {}) as submit, peak_memory() as peaks:
        arguments = CACHE / "graphs", STORE, json.dumps(execution), REPEATS, *works
        lines = submit(HERE / "in_session.py", *arguments).splitlines()
    found = [json.loads(line[8:]) for line in lines if line.startswith("figures:")]
    for run in found:
        ran, stages = run["manifest"]["execution"], run["manifest"]["seconds"]
        run |= {"median": median(run["seconds"]), "peak": peaks["task"]}
        row(
            f"{title} {run['work']}",
            seconds=run["median"],
            runs=" ".join(f"{seconds:.1f}" for seconds in run["seconds"]),
            plan=f"{ran['runner']} {ran.get('workers')}/{ran['blocks']}",
            sent_mb=ran.get("sent_bytes", 0) >> 20,
            accuracy=run.get("accuracy"),
            stages=" ".join(f"{name} {seconds:.1f}" for name, seconds in stages.items()),
        )
    return {run["work"]: run for run in found}


def one_core() -> dict[str, dict[str, Any]]:
    """one executor, with the whole cluster and the driver pinned to one core"""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        return timed_works("one core", WORKS, 1)
    finally:
        os.sched_setaffinity(0, cores)


def two_executors() -> dict[str, dict[str, Any]]:
    """two executors of one core each"""
    return timed_works("two executors", WORKS, 2)


def scaling() -> None:
    """the two cases above, and their ratio"""
    one, two = one_core(), two_executors()
    for work in two:
        row(work, speed_up=f"{one[work]['median'] / two[work]['median']:.2f}")


def wide_executor() -> None:
    """one executor of two cores, beside local[2]"""
    local, executor = timed_works("local[2]", WORKS, 0, 2), timed_works("executor", WORKS, 1, 2)
    for work in local:
        row(work, slower=f"{executor[work]['median'] / local[work]['median']:.2f}")


def dynamic() -> None:
    """dynamic allocation, so through the shuffle, in 8 blocks on two executors"""
    settings = {"enabled": "true", "shuffleTracking.enabled": "true", "maxExecutors": 2}
    settings = {f"spark.dynamicAllocation.{key}": value for key, value in settings.items()}
    settings |= SHUFFLE_SETTINGS  # Our job files make these, and a session of one's own should.
    timed_works("dynamic", ["relational:1m", *WORKS], 2, settings=settings, blocks=8)


def pregel() -> None:
    """10 rounds on 1m, from spark-submit to Parquet, beside GraphFrames on a like cluster"""
    graph, heap = graph_path("1m"), {"spark.executor.memory": "6g"}
    peer, jars = HERE / "peers/graphframes_peer.py", graphframes_jars()
    with submitter(2, 1, heap, peer_python("graphframes")) as submit:
        started, output = time.time(), submit("--jars", jars, peer, "propagate", graph, jars)
    theirs = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
    whole = theirs["written_at"] - started
    row("Pregel", whole=whole, in_session=theirs["seconds"], accuracy=theirs["accuracy"])
    command = [ROOT / "jobs/classify.py", "--method", "relational", "--tol", 0, "--overwrite"]
    command += ["--edges", graph / "edges.parquet", "--labels", graph / "labels.parquet"]
    with submitter(2, 1, {}) as submit:

        def ours(rounds: int) -> tuple[float, float]:
            seconds = timed(submit, *command, "--max-iter", rounds, "--out", f"{STORE}/out")[1]
            manifest = json.loads((submit.store / "out/_manifest.json").read_text())
            return seconds, manifest["seconds"]["relational"]

        short, long = [ours(10) for _ in range(REPEATS)], ours(60)
    seconds, computing = map(median, zip(*short, strict=True))
    each = (long[1] - computing) / 50
    row("relational", whole=seconds, ratio=whole / seconds)
    row("a further round", seconds=each, ratio=theirs["seconds"] / 10 / each)


def checkpoints() -> None:
    """what one checkpoint costs, from runs that save every five seconds"""
    works = ["spectral:1m", "bp:1m"]
    plain, saving = (
        timed_works("plain", works, 2),
        timed_works("saving", works, 2, checkpoint_interval=5),
    )
    for work, run in saving.items():
        saves = run["manifest"]["execution"]["checkpoints"]
        row(work, saves=saves, seconds_each=(run["median"] - plain[work]["median"]) / saves)


def traffic() -> None:
    """the most MB that a worker sends on 100k once the graph is built, counted in one process"""
    edges, known = table("100k", "edges"), {"labels": support.labels_table(table("100k", "labels"))}
    works = {
        "relational, 10 rounds": partial(
            classify, gl.Relational(max_iter=10, tol=0), LabelOptions()
        ),
        "bp": partial(classify, gl.BeliefPropagation(), LabelOptions()),
        "spectral": partial(embed, gl.Spectral()),
        "deepwalk, 5 walks": partial(embed, gl.DeepWalk(walks=5)),
    }

    def sent(work: partial[Any], blocks: int) -> float:
        def counting(graph: Any, **labels: Any) -> dict[str, Any]:
            engines.append(counted(graph))
            work(graph, **labels)
            return {}

        engines: list[Any] = []
        support.run(counting, edges, known if work.func is classify else {}, blocks=blocks)
        return engines[0].sent.max() / 1e6

    for title in filter(wanted, works):
        row(title, **{f"{blocks}_workers": sent(works[title], blocks) for blocks in (2, 8, 64)})


def ten_times() -> None:
    """10m beside 1m, on two executors with 3 GiB of overhead each; takes 30 GB of disk"""
    for method in filter(wanted, ("relational", "bp-3", "spectral-16")):
        works, overhead = [f"{method}:1m", f"{method}:10m"], {"spark.executor.memoryOverhead": "3g"}
        runs = timed_works("3g", works, 2, settings=overhead).values()
        small, large = (run["median"] / run["manifest"]["graph"]["edges"] for run in runs)
        planned = max(run["manifest"]["execution"]["task_bytes"] for run in runs)
        peak = max(run["peak"] for run in runs)
        row(method, time_per_edge=f"{large / small:.2f}", plan_mb=planned >> 20, peak_mb=peak >> 20)


CASES = [
    one_core,
    two_executors,
    scaling,
    wide_executor,
    dynamic,
    pregel,
    checkpoints,
    traffic,
    ten_times,
]
