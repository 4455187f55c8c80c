"""What every request must pass before a route sees it, and what every answer carries.

The token is the first part of every path. In a cookie, it would go to all of this machine's ports.
"""

import asyncio
import secrets
import traceback

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

ADDRESS = "127.0.0.1"
MOST_BYTES = 256 * 1024
NO_FRAMES_OR_FORMS = "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; require-trusted-types-for 'script'; trusted-types 'none'; "
        + NO_FRAMES_OR_FORMS
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token
        self._hosts = [name + f":{port}" * (port != 80) for name in (ADDRESS, "localhost")]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def send_guarded(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started, headers = True, MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            await self._answer(scope, receive, send_guarded)
            return
        except ClientDisconnect:
            return
        except asyncio.CancelledError:
            failure = PlainTextResponse("The review has ended.", 503)
        except Exception:
            traceback.print_exc()
            failure = PlainTextResponse(
                "This is a defect in certify. Please report what its terminal shows.", 500
            )
        if not started:
            await failure(scope, receive, send_guarded)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        token, slash, rest = scope["path"].removeprefix("/").partition("/")
        if refusal := self._refusal(Headers(scope=scope), token, rest):
            return await PlainTextResponse(refusal, 403)(scope, receive, send)
        if not slash:
            return await RedirectResponse(f"/{self._token}/")(scope, receive, send)
        body = b""
        async for part in Request(scope, receive).stream():
            if len(body := body + part) > MOST_BYTES:
                return await _too_long()(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await self._app({**scope, "path": f"/{rest}", "raw_path": None}, receive_again, send)

    def _refusal(self, headers: Headers, token: str, path: str) -> str | None:
        host = headers.get("host", "").lower()
        if host not in self._hosts:
            return f"This review answers only as {self._hosts[0]}. A tunnel needs the same port."
        # The link may be followed from a page, such as a chat's. Nothing else may come from one.
        follows_link = not path and headers.get("sec-fetch-dest") == "document"
        is_ours = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if set(headers.getlist("origin")) - {f"http://{host}"} or not (is_ours or follows_link):
            return "This review answers only its own page."
        if not secrets.compare_digest(token.encode(errors="replace"), self._token.encode()):
            return "Open the whole link that certify review printed. Each start has a new one."
        return None


def _too_long() -> Response:
    return PlainTextResponse(f"That is more than {MOST_BYTES:,} bytes. Shorten it.", 413)
