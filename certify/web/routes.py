"""The screen's files and its calls. A refusal is plain text, in words for the reviewer."""

from functools import partial

from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, PlainTextResponse, Response
from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from certify.errors import CertifyError
from certify.files import read_bytes, shipped
from certify.text import joined, quoted
from certify.web.guard import NO_FRAMES_OR_FORMS
from certify.workflows.review.session import FILTERS, MOST_LETTERS, PAGE_SIZE, Review

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_DOSSIER_POLICY = (
    f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; {NO_FRAMES_OR_FORMS}"
)
_MOST_WAITING = 256


class _From(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    reviewer: str


class _Judgement(_From):
    row: int
    call: str
    label: str | None = None
    note: str | None = None


class _Answer(_From):
    group: str
    confused_with: list[str]
    texts: dict[str, str]


def application(review: Review) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    for kind in (CertifyError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refuse)
    _add_files(app)
    # Whoever waits for the model takes none of the threads that store judgements.
    waiting = partial(
        to_thread.run_sync, abandon_on_cancel=True, limiter=CapacityLimiter(_MOST_WAITING)
    )

    @app.get("/api/overview")
    def overview() -> Response:
        limits = {"filters": FILTERS, "page_size": PAGE_SIZE, "most_letters": MOST_LETTERS}
        return _json(vars(review.overview()) | limits)

    @app.get("/api/state")
    def state(reviewer: str) -> Response:
        return _json(review.state(reviewer))

    @app.post("/api/judge")
    def judge(said: _Judgement) -> Response:
        return _json(review.judge(said.reviewer, said.row, said.call, said.label, said.note))

    @app.post("/api/undo")
    def undo(said: _From) -> Response:
        return _json(review.undo(said.reviewer))

    @app.post("/api/go-on")
    def go_on(said: _From) -> Response:
        return _json(review.go_on(said.reviewer))

    @app.get("/api/trail")
    def trail() -> Response:
        return _json(review.trail())

    @app.get("/api/explained")
    async def explained(reviewer: str, row: int) -> Response:
        return _json(await waiting(review.explained, reviewer, row))

    @app.get("/api/picture")
    async def picture(reviewer: str, row: int) -> Response:
        return Response(await waiting(review.picture, reviewer, row), media_type="image/jpeg")

    @app.get("/api/cases")
    def cases(
        reviewer: str,
        group: str | None = None,
        keyword: str = "",
        judgement: str | None = None,
        similar_to: int | None = None,
        start: int = 0,
    ) -> Response:
        page = review.browse(
            reviewer,
            group=group,
            keyword=keyword,
            judgement=judgement,
            similar_to=similar_to,
            start=start,
        )
        return _json(page)

    @app.get("/api/statistics")
    def statistics(reviewer: str) -> Response:
        return _json(review.statistics(reviewer))

    @app.post("/api/answer")
    def answer(said: _Answer) -> Response:
        return _json(review.answer(said.reviewer, said.group, said.confused_with, said.texts))

    @app.get("/dossier")
    def dossier() -> Response:
        return HTMLResponse(review.dossier(), headers={"Content-Security-Policy": _DOSSIER_POLICY})

    return app


def _add_files(app: FastAPI) -> None:
    """Each is read now and has a route of its own, so no request leads to the disk."""
    templates = shipped("templates")
    for path in (templates / "page.css", *(templates / "review").iterdir()):
        if kind := _TYPES.get(path.suffix):
            route = "/" if path.name == "index.html" else f"/{path.name}"
            app.add_route(route, partial(_file, read_bytes(path), kind), ["GET"], path.name)


async def _file(content: bytes, kind: str, request: Request) -> Response:
    return Response(content, media_type=kind)


def _json(value: object) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), media_type="application/json")


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return PlainTextResponse(f"{error.detail}.", error.status_code)
    words = str(error)
    if isinstance(error, RequestValidationError):
        faults = (f"{quoted(item['loc'][-1])} ({item['msg']})" for item in error.errors())
        words = f"The request cannot be read, at {joined(faults, 3)}."
    return PlainTextResponse(words.encode(errors="replace"), 400)
