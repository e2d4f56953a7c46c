"""Values on their way to a peer, a disk or Spark."""

import random
import socket

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import flight

from graphlab_spark.engine import Selections
from graphlab_spark.engine.errors import LostState, PortsClosed
from graphlab_spark.engine.spark import rows
from graphlab_spark.engine.workers import serial
from graphlab_spark.engine.workers.network import Credentials, Inlet, Link
from graphlab_spark.engine.workers.spill import Store
from graphlab_spark.engine.workers.worker import Address

VALUE = {"large": np.arange(700_000), "small": np.ones(3), "empty": np.empty(0), "text": "é"}


def test_values_survive_being_cut_up_and_shuffled():
    pieces = list(rows.of_batches(rows.encode(Address(1, 2, 3), VALUE)))
    random.Random(0).shuffle(pieces)
    ((address, decoded),) = rows.decode(pieces + pieces[:2])
    assert address == (1, 2, 3)
    for name in VALUE:
        assert_array_equal(decoded[name], VALUE[name])
    with pytest.raises(LostState):
        list(rows.decode(pieces[1:]))


@pytest.mark.parametrize("kept", [0, 5, 100, -1])
def test_a_value_that_is_cut_short_is_an_error(kept):
    with pytest.raises(LostState):
        serial.unpack(b"".join(serial.pack(VALUE))[:kept])


def test_rows_that_many_blocks_of_a_worker_want_travel_once():
    values, routes = np.ones((1000, 64)), [np.arange(700)] * 5 + [np.arange(10)]
    sizes = [
        serial.size_of(serial.pack(Selections(values, routes)[blocks]))
        for blocks in (slice(0, 5), slice(5, 6))
    ]
    assert sizes[0] < 1.1 * values.nbytes
    assert sizes[1] < 0.02 * values.nbytes


@pytest.mark.parametrize("encrypted", [False, True])
def test_what_does_not_fit_is_spilled_and_then_deleted(tmp_path, encrypted):
    store, secret = Store(1_000_000, tmp_path, encrypted), np.frombuffer(b"account7" * 80_000, "u1")
    loaders = [store.keep(secret), store.keep_together([secret[:99], secret])]
    (file,) = tmp_path.iterdir()
    assert (b"account7" in file.read_bytes()) != encrypted
    assert [bytes(found[-3:]) for found in (loaders[0](), *map(loaders[1], (0, 1)))] == [
        b"nt7",
        b"acc",
        b"nt7",
    ]
    loaders.clear()
    loaders.append(store.keep(secret))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encrypted", [False, True])
def test_a_worker_takes_nothing_without_the_secret(encrypted):
    ours, received = Credentials.new(encrypted), []
    inlet = Inlet("127.0.0.1", ours, lambda peer, value: received.append(value))
    location, data = ours.location("127.0.0.1", inlet.port), b"".join(serial.pack("intruder"))
    for options in (None, Credentials("guess", None).call_options()):
        with pytest.raises(flight.FlightUnauthenticatedError), ours.connect(location) as client:
            batch = pa.record_batch([np.frombuffer(data, np.uint8)], names=["bytes"])
            command = flight.FlightDescriptor.for_command("1")
            writer = client.do_put(command, batch.schema, options)[0]
            writer.write_with_metadata(batch, b"%d" % len(data))
            writer.close()
    if encrypted:
        in_the_clear = Credentials(ours.secret, None)
        with pytest.raises(PortsClosed):
            Link(1, in_the_clear.location("127.0.0.1", inlet.port), in_the_clear)
    link = Link(1, location, ours)
    link.send(serial.pack("friend"))
    link.close()
    inlet.stop()
    assert received == ["friend", None]
    assert ours.secret not in repr(ours)
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", int(location.rpartition(":")[2])))
