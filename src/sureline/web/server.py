"""Serving the page to the one person who has its address."""

import secrets
import socket
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack, suppress
from contextvars import Context
from pathlib import Path

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from sureline.errors import SurelineError
from sureline.language import _, language, speaking
from sureline.web.routes import application
from sureline.web.store import Store

HOST = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; font-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def serve(announce: Callable[[str], None], file: str | None = None, port: int = 0, browser: bool = True) -> None:
    """Until Ctrl-C. `announce` is given the address, once it can be opened."""
    with tempfile.TemporaryDirectory(prefix="sureline-", ignore_cleanup_errors=True) as folder:
        store = Store(Path(folder), file)
        try:
            listener = socket.create_server((HOST, port))
        except OSError:
            raise SurelineError(_("Port {port} is taken or not allowed. Omit --port.", port=port)) from None
        # Otherwise a reply's body waits 40 ms for its header to be acknowledged. asyncio sets this only on its own.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port, key = listener.getsockname()[1], secrets.token_urlsafe(24)
        config = uvicorn.Config(
            guarded(application(store, key), port, key),
            log_level="critical",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            headers=list(HEADERS.items()),
            timeout_graceful_shutdown=1,
        )
        with listener, suppress(KeyboardInterrupt), ExitStack() as cleanup:
            announce(address := f"http://{HOST}:{port}/{key}/")
            threading.Thread(target=store.warm_up, daemon=True).start()
            if browser:
                with suppress(OSError):  # the address has been printed
                    _open_browser(address, cleanup)
            # Of the caller's context only the language is kept: a command holds back the files written until it ends.
            Context().run(speaking(language())(uvicorn.Server(config).run), [listener])


def _open_browser(address: str, cleanup: ExitStack) -> None:
    """On Linux every user can read a browser's arguments, so it is given a private file that leads to the address.

    That is in the home folder and not hidden, which is all that Ubuntu's confined browsers may read.
    """
    if sys.platform not in ("win32", "darwin"):
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="sureline-", dir=Path.home()))
        (file := Path(folder, "open.html")).write_text(f'<meta http-equiv="refresh" content="0; url={address}">')
        address = file.as_uri()
    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()  # one in the terminal never returns


def guarded(app: ASGIApp, port: int, key: str) -> ASGIApp:
    """The key begins every path. A cookie would not do, as a browser shows it to every port of this machine."""
    hosts = {f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")}

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        headers, given = Headers(scope=scope), scope["path"].removeprefix("/").partition("/")[0]
        host = headers.get("host")
        is_own = host in hosts and headers.get("origin") in (None, f"http://{host}")
        if is_own and secrets.compare_digest(given.encode(), key.encode()):
            await app(scope, receive, send)
        else:
            refusal = _("Open the whole address that sureline app printed in the terminal.")
            await PlainTextResponse(refusal, 403)(scope, receive, send)

    return guard
