"""The lessons' screen. A tab sends the whole state of its lesson, and is sent all that it should show."""

from collections.abc import Iterator
from typing import Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sureline import jobs
from sureline.errors import SurelineError
from sureline.language import _
from sureline.web.choices import Choices
from sureline.web.screens import Message, Screen, explained, page, spoken_to, streamed
from sureline.web.store import Store

_ENCODER = msgspec.json.Encoder(enc_hook=lambda value: str(value) if isinstance(value, str) else value.tolist())


async def _show(request: Request) -> Response:
    return await run_in_threadpool(_shown, request, await request.body())


def _shown(request: Request, posted: bytes) -> Response:
    request.app.state.store.ready.wait()
    with spoken_to(request):
        try:
            shown = jobs.lesson_screen(msgspec.json.decode(posted, type=jobs.LessonState))
        except msgspec.DecodeError:
            return Response(status_code=400)
        except Exception as error:
            shown = {"problem": str(explained(error))}
        return Response(_ENCODER.encode(shown), media_type="application/json")


def _table(store: Store, posted: Any) -> Iterator[Message]:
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


SCREEN = Screen(
    "lessons",
    _("Lessons"),
    [
        Route("/lessons", lambda request: page(request, "lessons.html")),
        Route("/lesson", _show, methods=["POST"]),
        Route("/lesson-table", streamed(_table), methods=["POST"]),
    ],
)
