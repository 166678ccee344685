"""Who may ask, and how much. Explanations show training rows, so the default is this machine."""

import base64
import ipaddress
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from nearkin.limits import MAX_REQUEST_BYTES


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    token: str | None
    local: bool
    """Whether it listens on loopback, where another name is a page that has rebound its own."""
    log: Callable[[str], None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := self._refusal(Request(scope)):
            return await refusal(scope, receive, send)
        try:
            await self.app(scope, receive, send)
        except Exception as error:  # Its client has had a 500. The message might quote a cell.
            self.log(f"A request failed unexpectedly ({type(error).__name__}).")

    def _refusal(self, request: Request) -> JSONResponse | None:
        headers, host = request.headers, request.headers.get("host", "")
        if self.local and not is_loopback(re.sub(r":\d+$", "", host)):
            return _refuse(403, "This server answers only to localhost. Use that name.")
        own = headers.get("origin", f"//{host}").partition("//")[2] == host
        if site := headers.get("sec-fetch-site"):  # Unlike Host, no proxy rewrites it.
            link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
            own = link or site in ("same-origin", "none")
        if not own:
            return _refuse(403, "This server takes no requests from the pages of other sites.")
        if self.token and not _presents(headers.get("authorization", ""), self.token):
            if request.scope["path"] == "/health":  # for a container's probe
                request.scope["anonymous"] = True
                return None
            refusal = _refuse(401, "Send the header Authorization: Bearer TOKEN.")
            refusal.headers["WWW-Authenticate"] = 'Basic realm="nearkin", charset="UTF-8"'
            return refusal
        return None


async def body_of(request: Request) -> bytearray:
    """One that declares too great a length is not read; any other is read only up to the limit."""
    body = bytearray()
    _check_length(int(request.headers.get("content-length", 0)))
    async for piece in request.stream():
        body += piece
        _check_length(len(body))
    return body


def _check_length(length: int) -> None:
    if length > MAX_REQUEST_BYTES:
        limit = f"{MAX_REQUEST_BYTES / 2**20:g} MiB"
        raise HTTPException(413, f"A request may hold {limit}. Send fewer rows at a time.")


def _presents(authorization: str, token: str) -> bool:
    """A browser gives the token as a password, under any name."""
    scheme, _, given = authorization.encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            given = base64.b64decode(given).partition(b":")[2]
    return secrets.compare_digest(given, token.encode())


def _refuse(status: int, detail: str) -> JSONResponse:
    return JSONResponse({"detail": detail}, status)
