"""Runs a function of an engine on the real runners."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyspark import cloudpickle

from graphlab_spark.engine import Footprint, Journal, Size
from graphlab_spark.engine.execution import Execution
from graphlab_spark.engine.plan import Planner
from graphlab_spark.engine.spark.checkpoints import Checkpoints
from graphlab_spark.engine.spark.monitor import Monitor
from graphlab_spark.engine.spark.runner import Runner
from graphlab_spark.engine.spark.workspace import Workspace
from graphlab_spark.engine.workers.deferred import Checkpointing, Suspended
from graphlab_spark.engine.workers.network import Credentials
from graphlab_spark.engine.workers.resident import ResidentEngine, ResidentWorker
from graphlab_spark.engine.workers.serial import pack, unpack
from graphlab_spark.engine.workers.spill import Store
from graphlab_spark.engine.workers.worker import Placement


def on_spark(spark, function, checkpoints=None, footprint=None, **execution):
    """Returns the function's value, and the manifest's `execution`."""
    # Spark's workers cannot import the tests.
    cloudpickle.register_pickle_by_value(sys.modules[function.__module__])
    execution = Execution(**execution)
    workspace, monitor = Workspace.of(spark, execution.work_dir), Monitor(spark)
    folder = workspace.folder("state")
    runner = Runner(
        workspace,
        monitor,
        Planner(Size(10, 10), lambda size: footprint or Footprint(), execution),
        checkpoints or Checkpoints(workspace.files, folder.path),
    )
    with monitor:
        runner.run(lambda e: e.journal.record(value=function(e)) or {}, {}, folder.path)
    return monitor.journal.facts["value"], monitor.journal.facts["execution"]


def on_threads(function, blocks, workers, capacity=None, interval=1e9, encrypted=False):
    """Resident workers as threads, with real connections. `workers` has a number for each attempt,
    of which the last is repeated. Returns the function's value, and the members of each attempt."""
    saved, position, attempts = {}, None, []
    with tempfile.TemporaryDirectory() as directory:
        while True:
            count = workers[min(len(attempts), len(workers) - 1)]
            placement = Placement(blocks, count)
            stores = (Store(capacity, Path(directory), encrypted) for _ in range(count))
            members = [ResidentWorker(rank, placement, store) for rank, store in enumerate(stores)]
            attempts.append(members)
            for address, data in saved.items():
                worker = members[placement.owner(address.block)].worker
                worker.hold(address, worker.store.keep(unpack(bytearray(data))))
            saved = _SAVED[directory] = {}
            checkpointing = Checkpointing(interval, _Saver(directory), position)
            try:
                return _attempt(function, members, checkpointing, encrypted), attempts
            except Suspended as suspended:
                position = suspended.position


_SAVED = {}


class _Saver:
    def __init__(self, name):
        self.name = name

    def __call__(self, address, value):
        _SAVED[self.name][address] = b"".join(pack(value))


def _attempt(function, members, checkpointing, encrypted):
    if len(members) > 1:
        credentials = Credentials.new(encrypted)
        locations = [member.listen("127.0.0.1", credentials) for member in members]
        for member in members:
            member.connect(locations, credentials)

    def follow(member):
        try:
            member.follow()
        except BaseException:
            member.leave(None)
            raise
        member.leave(True)

    with ThreadPoolExecutor(len(members)) as pool:
        for member in members[1:]:
            pool.submit(follow, member)
        try:
            log = Store(1 << 30, Path())
            engine = ResidentEngine(members[0], Journal(), 4 << 30, checkpointing, log)
            return function(engine)
        finally:
            members[0].leave(True)
