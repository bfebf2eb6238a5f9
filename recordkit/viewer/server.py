"""The HTTP side: who may ask, and how answers and errors are sent."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import hmac
import socket
from collections.abc import Callable, Collection
from importlib import resources
from typing import Any
from urllib.parse import urlsplit

import msgspec
import uvicorn
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from recordkit import storage
from recordkit.core.errors import RecordkitError, StorageError, UsageError
from recordkit.core.text import valid_unicode
from recordkit.viewer.routes import Routes

LOOPBACK = "127.0.0.1"
_OWN_NAMES = (LOOPBACK, "localhost", "::1")
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_PICTURES_AT_ONCE = 3
_LARGEST_BODY = 1 << 20


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        cause = "is in use" if getattr(error, "errno", 0) == errno.EADDRINUSE else f"cannot be used ({error})"
        raise UsageError(f"port {port} {cause}; give another --port, or none to take a free one") from None


def server_for(app: App) -> uvicorn.Server:
    """It leaves the logging of the user's program as it is."""
    config = uvicorn.Config(
        app, loop="asyncio", ws="none", lifespan="off", log_config=None, access_log=False, proxy_headers=False
    )
    return uvicorn.Server(config)


class App:
    """Every path starts with the token, so the page's relative URLs carry it, and no cookie is needed."""

    def __init__(self, routes: Routes, token: str, allowed_hosts: Collection[str]) -> None:
        self._routes, self._token = routes, token
        self._proxies = {_name_in(host if "//" in host else f"//{host}") for host in allowed_hosts} - {None}
        self._drawing = asyncio.Semaphore(_PICTURES_AT_ONCE)
        files = (resources.files(__package__) / "page").iterdir()
        self._files = {file.name: file.read_bytes() for file in files if storage.suffix(file.name) in _TYPES}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._answer(Request(scope, receive))
        except ClientDisconnect:
            return
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        await response(scope, receive, send)

    def refusal(self, request: Request) -> str | None:
        """Why a request is not answered."""
        token = request.scope["path"].removeprefix("/").partition("/")[0]
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if _name_in(f"//{host}") not in {*_OWN_NAMES, *self._proxies}:
            return "This host name is not allowed. Behind a proxy, give its name to --allow-host."
        if origin is not None and origin.partition("://")[2] != host and _name_in(origin) not in self._proxies:
            return "Another site may not ask. Behind a proxy, give its name to --allow-host."
        if not hmac.compare_digest(token.encode(errors="replace"), self._token.encode()):
            return "Open the whole URL that `recordkit view` printed. It is new at each start."
        return None

    async def _answer(self, request: Request) -> Response:
        if refusal := self.refusal(request):
            return _words(403, refusal)
        _, slash, name = request.scope["path"].removeprefix("/").partition("/")
        if not slash:
            return Response(status_code=307, headers={"Location": f"{self._token}/"})
        if (request.method, name) == ("POST", "marks"):
            if int(request.headers.get("content-length", _LARGEST_BODY)) >= _LARGEST_BODY:
                return _words(413, "A request must state a length below 1 MB.")
            return await run_in_threadpool(outcome, self._routes.mark, await request.body())
        if request.method != "GET":
            return _words(405, "This method is not allowed.")
        if (name := name or "index.html") in self._files:
            return Response(self._files[name], media_type=_TYPES[storage.suffix(name)])
        if name not in Routes.TO_GET:
            return _words(404, "There is nothing of this name.")
        async with self._drawing if name == "picture" else contextlib.nullcontext():
            if name == "picture" and await request.is_disconnected():  # Its tile has scrolled away while it waited.
                return Response(status_code=204)
            return await run_in_threadpool(outcome, self._routes.get, name, dict(request.query_params))


def outcome(route: Callable[..., Any], *arguments: Any) -> Response:
    try:
        result = route(*arguments)
    except (UsageError, msgspec.DecodeError) as error:
        return _words(400, str(error))
    except (RecordkitError, OSError) as error:
        return _words(503 if isinstance(error, StorageError | OSError) else 422, str(error))
    if isinstance(result, bytes):
        return Response(result, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})
    return Response(msgspec.json.encode(result), media_type="application/json")


def _words(status: int, text: str) -> Response:
    return Response(valid_unicode(text), status, media_type="text/plain")


def _name_in(url: str) -> str | None:
    """The host's name without its port, which an SSH tunnel may change."""
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None
