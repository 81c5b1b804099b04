"""A gRPC channel to a daemon, with its login and its retries."""

import ipaddress
import json
import os
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from costd._rpc import api
from costd.errors import InvalidArgumentError, MissingFileError

LARGEST_MESSAGE_BYTES = 1_000_000_000
SERVICE = "costd.v1.CostService"

File = str | os.PathLike[str] | None


def _read(path: File) -> bytes:
    try:
        return Path(path or "").expanduser().read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else InvalidArgumentError
        raise kind(f"cannot read '{path}': {error.strerror}") from None


def _pem(path: File) -> bytes | None:
    text = _read(path) if path else None
    if text is not None and b"-----BEGIN " not in text:
        raise InvalidArgumentError(f"'{path}' holds no certificate or key in PEM form")
    return text


def _is_local(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or address.startswith("unix:")


@dataclass(frozen=True)
class Login:
    token: str | None = field(default=None, repr=False)
    ca: File = None
    cert: File = None
    key: File = None
    tls: bool = False
    insecure: bool = False

    def with_variables(self) -> "Login":
        """Takes what is left out from the variables that costctl reads."""
        get = os.environ.get
        token = self.token
        if token is None and (file := get("COSTD_TOKEN_FILE")):
            token = _read(file).decode(errors="replace")
        return Login(
            (token or get("COSTD_TOKEN", "")).strip(),
            self.ca or get("COSTD_CA"),
            self.cert or get("COSTD_CERT"),
            self.key or get("COSTD_KEY"),
            self.tls or get("COSTD_TLS", "").lower() in ("1", "true", "yes", "on"),
            self.insecure,
        )

    def metadata(self) -> tuple[tuple[str, str], ...]:
        return (("authorization", f"Bearer {self.token}"),) if self.token else ()

    def credentials(self, address: str) -> grpc.ChannelCredentials | None:
        if not all(" " < letter <= "~" for letter in self.token or ""):
            raise InvalidArgumentError("a token is one word of ASCII characters")
        if bool(self.cert) != bool(self.key):
            raise InvalidArgumentError("a client certificate needs both `cert` and `key`")
        if self.tls or self.ca or self.cert:
            return grpc.ssl_channel_credentials(_pem(self.ca), _pem(self.key), _pem(self.cert))
        if self.token and not self.insecure and not _is_local(address):
            raise InvalidArgumentError(
                "the token would cross the network unencrypted; give `ca` or tls=True, or else "
                "insecure=True"
            )
        return None


def _retry_policy() -> str:
    service = api.Workload.DESCRIPTOR.file.pool.FindServiceByName(SERVICE)
    repeatable = [each.name for each in service.methods if each.GetOptions().idempotency_level]
    policy = {
        "maxAttempts": 5,
        "initialBackoff": "0.1s",
        "maxBackoff": "1s",
        "backoffMultiplier": 2,
        "retryableStatusCodes": ["UNAVAILABLE"],
    }
    names = [{"service": SERVICE, "method": name} for name in repeatable]
    return json.dumps({"methodConfig": [{"name": names, "retryPolicy": policy}]})


def open_channel(address: str, login: Login) -> grpc.Channel:
    options = [
        ("grpc.max_receive_message_length", LARGEST_MESSAGE_BYTES),
        # http_proxy is for the web, and would take models on a detour.
        ("grpc.enable_http_proxy", 0),
        # Or a new channel would inherit the back-off of one that failed.
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.service_config", _retry_policy()),
        ("grpc.per_rpc_retry_buffer_size", 16 << 20),
        # By default it would stay away from a restarted server for up to two minutes.
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 500),
    ]
    # gRPC reads its log level at the first channel. By default it prints a line at each fork.
    quieted = "GRPC_VERBOSITY" not in os.environ
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    try:
        if credentials := login.credentials(address):
            return grpc.secure_channel(address, credentials, options)
        return grpc.insecure_channel(address, options)
    finally:
        if quieted:
            del os.environ["GRPC_VERBOSITY"]
