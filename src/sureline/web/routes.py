"""What each path of the page answers: a screen, a file, or work that can be watched and cancelled."""

import asyncio
import json
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from sureline import jobs
from sureline.doors import through
from sureline.errors import SurelineError
from sureline.language import _, language, languages, speaking
from sureline.present.pages import render
from sureline.web.analysis import Message, download, explained, show
from sureline.web.controls import Choices, spell
from sureline.web.store import MOST_BYTES, TOO_LARGE, Store

Work = Callable[[Store, Any], Iterator[Message]]  # from the JSON that was posted

SCREENS = {"": _("Analyse"), "lessons": _("Lessons")}  # the paths and titles in the bar at the top
LANGUAGE_NAMES = {"en": "English", "ja": "日本語"}
PROGRESS_SECONDS = 0.1
_ENCODER = msgspec.json.Encoder(enc_hook=lambda value: str(value) if isinstance(value, str) else value.tolist())


def application(store: Store, key: str) -> Starlette:
    """Every path of a screen is one step below the key, so that relative links carry it."""
    start = {"file": store.given.token} if store.given else {}
    routes = [
        Route("/", _screen("analysis/screen.html", start=start, most_bytes=MOST_BYTES, too_large=TOO_LARGE)),
        Route("/show", _streamed(show), methods=["POST"]),
        Route("/download", _streamed(download), methods=["POST"]),
        Route("/lessons", _screen("lessons.html")),
        Route("/lesson", _lesson, methods=["POST"]),
        Route("/lesson-table", _streamed(_lesson_table), methods=["POST"]),
        Route("/upload", _upload, methods=["POST"]),
        Route("/files/{token}", _file),
        Mount("/static", StaticFiles(packages=[("sureline.web", "static"), ("sureline.teaching", "static")])),
        Mount("/fonts", StaticFiles(packages=[("matplotlib_fontja", "fonts")])),
    ]
    app = Starlette(routes=[Mount(f"/{key}", routes=routes)])
    app.state.store = store
    return app


@contextmanager
def _spoken_to(request: Request) -> Iterator[None]:
    """In the tab's own language, naming the page's controls."""
    code = request.query_params.get("lang", "")
    with speaking(code if code in languages() else language()), through("page", spell):
        yield


def _screen(template: str, **values: Any) -> Callable[[Request], Response]:
    """An endpoint for a template that extends screen.html."""

    def endpoint(request: Request) -> Response:
        with _spoken_to(request):
            here, names = request.url.path.rpartition("/")[2], {c: LANGUAGE_NAMES.get(c, c) for c in languages()}
            return HTMLResponse(render(template, here=here, screens=SCREENS, languages=names, **values))

    return endpoint


class Abandoned(BaseException):
    """The tab has cancelled, closed, or asked something newer. No handler of errors may take it for one."""


def _streamed(work: Work) -> Callable[[Request], Awaitable[Response]]:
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
        with suppress(Abandoned), _spoken_to(request), jobs.listening(report):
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


async def _lesson(request: Request) -> Response:
    """A tab sends the whole state of its lesson, and is sent all that it should show."""
    return await run_in_threadpool(_lesson_shown, request, await request.body())


def _lesson_shown(request: Request, posted: bytes) -> Response:
    request.app.state.store.ready.wait()
    with _spoken_to(request):
        try:
            shown = jobs.lesson_screen(msgspec.json.decode(posted, type=jobs.LessonState))
        except msgspec.DecodeError:
            return Response(status_code=400)
        except Exception as error:
            shown = {"problem": str(explained(error))}
        return Response(_ENCODER.encode(shown), media_type="application/json")


def _lesson_table(store: Store, posted: Any) -> Iterator[Message]:
    """The menus of columns come first, so that another can be picked if these will not do."""
    choices = Choices.of(posted["choices"])
    if not choices.text("file") or store.file(choices).is_model:
        raise SurelineError(_("No table is open. Open one under Analyse, and come back."))
    menus = jobs.lesson_menus(posted["lesson"], store.kept(choices))
    picks = [(name, level) for name, level in posted["picks"]]
    if len(picks) != len(menus) or any(pick not in menu for pick, menu in zip(picks, menus, strict=True)):
        picks = jobs.first_picks(menus, choices.text("target"), choices.several("features"))
    yield {"menus": menus, "picks": picks}
    sheet = jobs.lesson_sheet(posted["lesson"], store.data(choices), picks, choices.text("where").strip())
    yield msgspec.json.decode(_ENCODER.encode(sheet))


async def _upload(request: Request) -> Response:
    """The body is the file."""
    store: Store = request.app.state.store
    with _spoken_to(request):
        file, size = store.new(request.query_params.get("name", "")), 0
        try:
            if int(request.headers.get("content-length", 0)) > MOST_BYTES:
                raise SurelineError(TOO_LARGE)
            with file.path.open("wb") as copy:
                async for chunk in request.stream():
                    if (size := size + len(chunk)) > MOST_BYTES:
                        raise SurelineError(TOO_LARGE)
                    copy.write(chunk)
        except (SurelineError, OSError, ClientDisconnect) as error:
            file.path.unlink(missing_ok=True)
            status = 413 if isinstance(error, SurelineError) else 507
            return JSONResponse({"problem": str(error)}, status)
    return JSONResponse({"token": file.token})


async def _file(request: Request) -> Response:
    """Always as an attachment, so that no file of a user's is shown as a page."""
    file = request.app.state.store.files.get(request.path_params["token"])
    if file is None or not file.path.is_file():
        return Response(status_code=404)
    return FileResponse(file.path, filename=file.stem + file.path.suffix)
