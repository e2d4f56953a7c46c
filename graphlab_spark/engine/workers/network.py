"""Arrow Flight connections between the processes of one run.

What they send each other is pickled, and a pickle can run code. So a server listens only on its
executor's own address, and refuses a call without the run's secret before it reads any of it.
"""

import hmac
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import flight

from graphlab_spark.engine.errors import PeerLost, PortsClosed
from graphlab_spark.engine.workers import serial

CONNECT_SECONDS = 15
_HEADER = "graphlab-secret"
_SERVER_NAME = "graphlab-worker"
_PIECE = 2 << 20
_BYTES = pa.schema([("bytes", pa.uint8())])
_CHANNEL = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.http2.max_frame_size", (1 << 24) - 1),
    ("grpc.http2.write_buffer_size", 4 << 20),
]


@dataclass(frozen=True)
class Credentials:
    """Made by the driver for one attempt, and sent to the workers with their code."""

    secret: str = field(repr=False)
    certificate: flight.CertKeyPair | None = field(repr=False)  # for TLS

    @staticmethod
    def new(encrypted: bool) -> "Credentials":
        return Credentials(secrets.token_hex(32), _self_signed() if encrypted else None)

    def location(self, host: str, port: int) -> str:
        host = f"[{host}]" if ":" in host and not host.startswith("[") else host
        return f"grpc+{'tls' if self.certificate else 'tcp'}://{host}:{port}"

    def connect(self, location: str) -> flight.FlightClient:
        trusted = self.certificate and {
            "tls_root_certs": self.certificate.cert,
            "override_hostname": _SERVER_NAME,
        }
        return flight.FlightClient(location, generic_options=_CHANNEL, **trusted or {})

    def call_options(self, timeout: float | None = None) -> flight.FlightCallOptions:
        return flight.FlightCallOptions(timeout, headers=[(_HEADER.encode(), self.secret.encode())])


class _RequireSecret(flight.ServerMiddlewareFactory):
    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()

    def start_call(self, info: Any, headers: dict[str, list[str]]) -> None:
        if not hmac.compare_digest("".join(headers.get(_HEADER, [])).encode(), self._secret):
            raise flight.FlightUnauthenticatedError("This port is not for you.")


class Server(flight.FlightServerBase):
    """Listens on a free port, for callers that know the secret."""

    def __init__(self, host: str, credentials: Credentials) -> None:
        try:
            super().__init__(
                credentials.location(host, 0),
                middleware={"secret": _RequireSecret(credentials.secret)},
                tls_certificates=[credentials.certificate] if credentials.certificate else None,
            )
        except pa.ArrowException:
            raise PortsClosed(f"no port could be opened on {host}") from None

    def stop(self) -> None:
        """Shutting down waits for open calls, and a caller may have hung."""
        stopping = threading.Thread(target=self.shutdown, daemon=True)
        stopping.start()
        stopping.join(CONNECT_SECONDS)


class Inlet(Server):
    """Hands each value that a peer sends to `receive`, and then None when the peer's link ends."""

    def __init__(self, host: str, credentials: Credentials, receive: Callable[[int, Any], None]):
        self._receive = receive
        super().__init__(host, credentials)

    def do_action(self, context: Any, action: Any) -> list[bytes]:
        return []  # A peer asks whether it can reach us.

    def do_put(self, context: Any, descriptor: Any, reader: Any, writer: Any) -> None:
        peer = int(descriptor.command)
        try:
            while True:
                self._receive(peer, _read_value(reader))
        except (StopIteration, pa.ArrowException):
            self._receive(peer, None)
        except BaseException as error:  # Such as a full disk. The worker's own thread raises it.
            self._receive(peer, error)


def _read_value(reader: Any) -> Any:
    chunk = reader.read_chunk()
    memory, at = serial.new_buffer(int(chunk.app_metadata.to_pybytes())), 0
    while True:
        piece = chunk.data.column(0).to_numpy()
        memory[at : at + len(piece)] = piece
        if (at := at + len(piece)) == len(memory):
            return serial.unpack(memory)
        chunk = reader.read_chunk()


class Link:
    """One stream from this worker to a peer, for the whole run. Values arrive in order."""

    def __init__(self, rank: int, location: str, credentials: Credentials) -> None:
        self.sent_bytes = 0
        self._lock, self._client = threading.Lock(), credentials.connect(location)
        try:
            list(self._client.do_action("reach", credentials.call_options(CONNECT_SECONDS)))
            descriptor = flight.FlightDescriptor.for_command(str(rank))
            self._writer = self._client.do_put(descriptor, _BYTES, credentials.call_options())[0]
        except pa.ArrowException:
            self._client.close()
            raise PortsClosed(f"a worker could not reach {location.partition('//')[2]}") from None

    def send(self, parts: serial.Parts) -> None:
        size = serial.size_of(parts)
        try:
            with self._lock:
                for piece in serial.pieces(parts, _PIECE):
                    batch = pa.record_batch([np.frombuffer(piece, np.uint8)], schema=_BYTES)
                    self._writer.write_with_metadata(batch, b"%d" % size)
                self.sent_bytes += size
        except (pa.ArrowException, OSError) as error:
            raise PeerLost from error

    def close(self) -> None:
        with suppress(pa.ArrowException, OSError):
            self._writer.close()
        self._client.close()


def _self_signed() -> flight.CertKeyPair:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, _SERVER_NAME)])
    valid = now - timedelta(days=1), now + timedelta(days=365)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *valid)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(_SERVER_NAME)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return flight.CertKeyPair(certificate.public_bytes(pem), private)
