"""An endpoint on loopback that says yes where x is over -0.5, and misbehaves when told to."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

DROP = object()


class Request(NamedTuple):
    number: int
    x: list
    body: dict
    headers: dict
    at: float


class Reply(NamedTuple):
    status: int = 200
    body: object = ""
    headers: tuple = ()


def decisions(request):
    return [None if x is None else "yes" if x > -0.5 else "no" for x in request.x]


def answer(request, values=None, **more):
    values = decisions(request) if values is None else values
    if "dataframe_split" in request.body:
        return Reply(body={"predictions": {"answer": values, **more} if more else values})
    outputs = [{"name": "answer", "shape": [len(values), 1], "datatype": "BYTES", "data": values}]
    return Reply(body={"id": request.body["id"], "outputs": outputs})


def named(reply, **names):
    """An Open Inference response that says which model gave it."""
    return reply._replace(body={**reply.body, **names})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        split = body.get("dataframe_split")
        x = [row[0] for row in split["data"]] if split else body["inputs"][0]["data"]
        seen = self.server.requests
        seen.append(request := Request(len(seen), x, body, dict(self.headers), time.time()))
        self.send(self.server.behave(request) or answer(request))

    def do_GET(self):
        self.server.fetched.append((self.path, self.headers["Authorization"]))
        self.send(self.server.documents.get(self.path, Reply(404)))

    def send(self, reply):
        if reply is DROP:
            self.close_connection = True
            return
        content = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for header in (*reply.headers, ("Content-Length", len(content))):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.behave = [], lambda request: None
        server.fetched, server.documents = [], {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
