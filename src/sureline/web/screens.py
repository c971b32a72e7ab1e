"""What every screen of the page is built from: its template, and work that can be watched and cancelled."""

import asyncio
import json
import threading
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import BaseRoute

from sureline import jobs
from sureline.doors import through
from sureline.errors import SurelineError
from sureline.language import _, language, languages, speaking
from sureline.present.pages import render
from sureline.web.controls import spell
from sureline.web.store import Store

Message = dict[str, Any]
Work = Callable[[Store, Any], Iterator[Message]]  # from the JSON that was posted

LANGUAGE_NAMES = {"en": "English", "ja": "日本語"}
PROGRESS_SECONDS = 0.1


@dataclass(frozen=True)
class Screen:
    """An entry in the bar at the top. Every path is one step below the key, so that relative links carry it."""

    path: str
    title: str
    routes: Sequence[BaseRoute]


@contextmanager
def spoken_to(request: Request) -> Iterator[None]:
    """In the tab's own language, naming the page's controls."""
    code = request.query_params.get("lang", "")
    with speaking(code if code in languages() else language()), through("page", spell):
        yield


def page(request: Request, template: str, **values: Any) -> Response:
    """A template that extends screen.html."""
    with spoken_to(request):
        here, screens = request.url.path.rpartition("/")[2], request.app.state.screens
        names = {code: LANGUAGE_NAMES.get(code, code) for code in languages()}
        return HTMLResponse(render(template, here=here, screens=screens, languages=names, **values))


class Abandoned(BaseException):
    """The tab has cancelled, closed, or asked something newer. No handler of errors may take it for one."""


def streamed(work: Work) -> Callable[[Request], Awaitable[Response]]:
    """An endpoint that runs `work` on a thread, and sends each message, and its progress, as a line of JSON.

    When the request is dropped, the work stops at its next pass over the rows.
    """

    async def endpoint(request: Request) -> Response:
        try:
            posted = await request.json()
        except ValueError:
            return Response(status_code=400)
        return StreamingResponse(_lines(work, request, posted), media_type="application/x-ndjson")

    return endpoint


async def _lines(work: Work, request: Request, posted: Any) -> AsyncIterator[str]:
    loop, messages, dropped = asyncio.get_running_loop(), asyncio.Queue[Message | None](), threading.Event()
    told, stage = time.monotonic(), ""

    def send(message: Message | None) -> None:
        if dropped.is_set():
            raise Abandoned
        loop.call_soon_threadsafe(messages.put_nowait, message)

    def report(task: str, share_done: float) -> None:
        nonlocal told, stage
        if task != stage or time.monotonic() > told + PROGRESS_SECONDS:
            told, stage = time.monotonic(), task
            send({"task": str(task), "share": share_done})

    def run() -> None:
        with suppress(Abandoned), spoken_to(request), jobs.listening(report):
            try:
                for message in work(request.app.state.store, posted):
                    send(message)
            except Exception as error:
                send({"problem": str(explained(error))})
            send(None)

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    try:
        while (message := await messages.get()) is not None:
            yield json.dumps(message) + "\n"
    finally:
        dropped.set()


def explained(error: Exception) -> SurelineError:
    """Whatever goes wrong, the page stays up and keeps its choices."""
    if isinstance(error, SurelineError):
        return error
    if isinstance(error, MemoryError):
        return SurelineError(_("The machine ran out of memory. Use fewer terms, or close other programs."))
    traceback.print_exception(error)
    return SurelineError(_("sureline failed here, through no fault of yours. The terminal has the details to report."))
