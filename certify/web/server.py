"""Serves one review on this machine's loopback address, for as long as a block runs."""

import os
import secrets
import socket
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import quote

import uvicorn

from certify.errors import InputError
from certify.web.guard import ADDRESS, Guard
from certify.web.routes import application
from certify.workflows.review.session import Review

_LOOK_SECONDS, _FAREWELL_SECONDS = 0.05, 2


@dataclass(frozen=True)
class Served:
    link: str
    _running: "futures.Future[None]"

    def link_for(self, reviewer: str) -> str:
        return f"{self.link}#reviewer={quote(reviewer, safe='', errors='replace')}"

    def wait(self) -> None:
        """In short spells, since a signal that another thread took would not end a long one."""
        while not futures.wait([self._running], _LOOK_SECONDS).done:
            pass
        self._running.result()


def listen(port: int) -> socket.socket:
    """On any free port, if it is 0."""
    if not 0 <= port < 2**16:
        raise InputError(f"--port is {port}, but must be from 1 to 65535.")
    try:
        listener = socket.create_server((ADDRESS, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Name another with "
            "--port, or leave that out to get a free one."
        ) from error
    # Otherwise each answer's body would wait 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def serving(review: Review, listener: socket.socket) -> Iterator[Served]:
    """The link works once the block begins. The server has its own thread, and takes no signals."""
    token, port = secrets.token_urlsafe(32), listener.getsockname()[1]
    config = uvicorn.Config(
        Guard(application(review), token, port),
        access_log=False,  # It would hold the token.
        log_config=None,
        log_level="critical",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_FAREWELL_SECONDS,
    )
    server = uvicorn.Server(config)
    with futures.ThreadPoolExecutor(1, "server") as thread:
        try:
            running = thread.submit(server.run, [listener])
            while not server.started:
                if futures.wait([running], _LOOK_SECONDS).done:
                    raise RuntimeError("the server did not start") from running.exception()
            yield Served(f"http://{ADDRESS}:{port}/{token}/", running)
        finally:
            server.should_exit = True
