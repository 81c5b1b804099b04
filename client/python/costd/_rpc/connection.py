"""The one connection that this process has to a daemon."""

import atexit
import functools
import os
import threading
from collections.abc import Generator, Iterator
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from costd._rpc.channel import LARGEST_MESSAGE_BYTES, SERVICE, File, Login, open_channel
from costd._rpc.daemon import PrivateDaemon
from costd._rpc.status import error_of_call
from costd.errors import InvalidArgumentError, TooLargeError, UnavailableError

_Reply = TypeVar("_Reply", bound=Message)


def require_sendable(byte_count: int) -> None:
    if byte_count > LARGEST_MESSAGE_BYTES:
        raise TooLargeError("the inputs pass 1 GB; use a smaller batch")


class Connection:
    """What `connect` returns. As a context manager, it closes at the end of the block."""

    def __init__(self, server: str | None, db: File, login: Login, timeout: float | None) -> None:
        if server is not None and ":" not in server:
            raise InvalidArgumentError(
                f"'{server}' is not an address; write HOST:PORT or unix:PATH"
            )
        self._db = db
        self._daemon = None
        if server is None:
            self._daemon = PrivateDaemon(db)
            server = self._daemon.address
        self.address = server
        self._owner = os.getpid()
        self.closed = False
        self._timeout = timeout
        self._metadata = login.metadata()
        self._channel = open_channel(server, login)

    def close(self) -> None:
        """Stops a private daemon. Scopes and predictors that used it are lost."""
        if self.closed or os.getpid() != self._owner:
            return
        self.closed = True
        self._channel.close()
        if self._daemon is not None:
            self._daemon.stop()

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_own_process(self) -> None:
        if os.getpid() != self._owner:
            raise UnavailableError(
                "this process was forked after costd had connected, and gRPC does not survive "
                "that; use multiprocessing's 'spawn' method, or fork before the first call"
            )

    def _method(self, kind: str, name: str, reply: type[Message]) -> Any:
        """`kind` says which sides stream, as in "unary_stream"."""
        if self.closed:
            raise UnavailableError("the connection to costd was closed; make this object again")
        method = getattr(self._channel, kind)(
            f"/{SERVICE}/{name}",
            request_serializer=lambda request: request.SerializeToString(),
            response_deserializer=reply.FromString,
        )
        # A session lasts as long as its predictor or scope.
        timeout = None if kind == "stream_stream" else self._timeout
        return functools.partial(method, metadata=self._metadata, timeout=timeout)

    def _ask(self, name: str, request: Message | Iterator[Message], reply: type[_Reply]) -> _Reply:
        kind = "unary_unary" if isinstance(request, Message) else "stream_unary"
        try:
            answer: _Reply = self._method(kind, name, reply)(request)
        except grpc.RpcError as call:
            raise error_of_call(call, self.address) from None
        return answer

    def _receive(
        self, name: str, request: Message, reply: type[_Reply]
    ) -> Generator[_Reply, None, None]:
        call = self._method("unary_stream", name, reply)(request)
        try:
            yield from call
        except grpc.RpcError as failed:
            raise error_of_call(failed, self.address) from None
        finally:
            # After Ctrl-C, this is what stops the job.
            call.cancel()


_lock = threading.RLock()
_current: Connection | None = None


def connect(
    server: str | None = None,
    *,
    db: File = None,
    token: str | None = None,
    ca: File = None,
    cert: File = None,
    key: File = None,
    tls: bool = False,
    insecure: bool = False,
    timeout: float | None = None,
) -> Connection:
    """Chooses the daemon for all later calls, and closes the connection that there was.

    `server` is the HOST:PORT or unix:PATH of a running one. `db` starts a private one on that
    store. With neither, it is COSTD_SERVER, or else a private one on the user's own store, which
    is also what the first call does if nothing has connected.

    A running one may want a `token`, or a `cert` and its `key`. `ca` turns TLS on and names the
    authority to trust, and `tls` trusts the system's. These default to COSTD_TOKEN and so on.
    `timeout` is in seconds, for each call.
    """
    global _current
    if server is not None and db is not None:
        raise InvalidArgumentError("a running server has its own store; give `server` or `db`")
    if server is None and db is None:
        server = os.environ.get("COSTD_SERVER") or None
    if _current is not None:
        _current._require_own_process()
    login = Login(token, ca, cert, key, tls, insecure).with_variables() if server else Login()
    with _lock:
        previous, _current = _current, Connection(server, db, login, timeout)
        if previous is not None:
            previous.close()
        return _current


def current() -> Connection:
    if _current is not None:
        _current._require_own_process()
    with _lock:
        if _current is None or _current.closed:
            return connect()
        if _current._daemon is not None and not _current._daemon.is_running():
            return connect(db=_current._db, timeout=_current._timeout)
        return _current


def ask(name: str, request: Message | Iterator[Message], reply: type[_Reply]) -> _Reply:
    return current()._ask(name, request, reply)


def receive(name: str, request: Message, reply: type[_Reply]) -> Generator[_Reply, None, None]:
    return current()._receive(name, request, reply)


@atexit.register
def _close() -> None:
    if _current is not None:
        _current.close()
