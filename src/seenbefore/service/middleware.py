"""Decide who may ask, and how much, before any of a request's body is read."""

import asyncio
import ipaddress
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from seenbefore.service.tokens import Tokens

OPEN = ("/", "/health", "/openapi.json")  # and the page's files; none tells of the gallery
FOR_CLASSIFYING = ("/access", "/classify", "/classify/many", "/metrics")
UPLOADS = (
    "/classify", "/classify/many", "/discover", "/embed", "/examples", "/examples/match",
    "/explain", "/field", "/inbox", "/preview", "/scenes",
)  # fmt: skip
MOST_REQUESTS = 128  # at once
MOST_BYTES = 100 * 10**6  # in one request
MOST_JSON_BYTES = 10**6
MOST_BYTES_AT_ONCE = 400 * 10**6
STALL_SECONDS, LAST_SECONDS = 10, 2  # the latter, once the server is told to stop
LEAST_BYTES_A_SECOND = 1000
HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]
_BUSY = "the server is busy; try again shortly"


class _Patience:
    """How long one upload may still keep the server waiting. Each byte earns it a little more, so
    neither silence nor a trickle holds a place for long."""

    def __init__(self, stopping: Callable[[], bool]) -> None:
        self._stopping, self._seconds = stopping, float(STALL_SECONDS)

    def credit(self, size: int) -> None:
        if not self._stopping():
            self._seconds = min(STALL_SECONDS, self._seconds + size / LEAST_BYTES_A_SECOND)

    async def wait(self, message: Awaitable[Message]) -> Message:
        """Raises TimeoutError."""
        arrival = asyncio.ensure_future(message)
        try:
            while True:
                start = time.monotonic()
                await asyncio.wait([arrival], timeout=1)
                self._seconds -= time.monotonic() - start
                if self._stopping():
                    self._seconds = min(self._seconds, LAST_SECONDS)
                if self._seconds <= 0:
                    raise TimeoutError
                if arrival.done():
                    return arrival.result()
        finally:
            arrival.cancel()


class AccessMiddleware:
    def __init__(
        self, app: ASGIApp, tokens: Tokens, hosts: Collection[str], stopping: Callable[[], bool]
    ) -> None:
        self._app, self._tokens, self._stopping = app, tokens, stopping
        self._hosts = {"localhost", *(host.lower() for host in hosts)}
        self._requests = self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, received = dict(scope["headers"]), 0
        most = MOST_BYTES if scope["path"] in UPLOADS else MOST_JSON_BYTES
        too_large = HTTPException(413, f"this request takes at most {most // 10**6} MB")

        patience, arrived = _Patience(self._stopping), False

        async def counted() -> Message:
            nonlocal received, arrived
            if arrived:  # the app is only listening for the client to go
                return await receive()
            try:
                message = await patience.wait(receive())
            except TimeoutError:
                raise HTTPException(408, "the upload stalled", {"Connection": "close"}) from None
            arrived = not message.get("more_body")
            received += (size := len(message.get("body", b"")))
            patience.credit(size)
            self._bytes += size
            if received > most:
                raise too_large
            if self._bytes > MOST_BYTES_AT_ONCE:
                raise HTTPException(503, _BUSY, {"Retry-After": "1"})
            return message

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        refusal = self._refusal(scope["path"], headers)
        if not refusal and int(headers.get(b"content-length", 0)) > most:
            refusal = too_large
        if refusal:
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await answer(scope, receive, marked)
        self._requests += 1
        try:
            await self._app(scope, counted, marked)
        finally:
            self._requests -= 1
            self._bytes -= received

    def _refusal(self, path: str, headers: dict[bytes, bytes]) -> HTTPException | None:
        host = headers.get(b"host", b"").decode("latin-1").lower()
        if not self._is_ours(host):
            return HTTPException(403, "this host name is not served; see --allow-host")
        origin = headers.get(b"origin", b"").decode("latin-1").lower()
        if origin and origin not in (f"http://{host}", f"https://{host}"):
            return HTTPException(403, "pages of other sites are not served")
        if path in OPEN or path.startswith("/page/"):
            return None
        rights = self._tokens.rights(headers.get(b"authorization", b""))
        if rights is None:
            return HTTPException(
                401,
                "send a token, as 'Authorization: Bearer TOKEN'",
                {"WWW-Authenticate": "Bearer"},
            )
        if rights == "classify" and path not in FOR_CLASSIFYING:
            return HTTPException(403, "this token may only classify")
        if self._requests >= MOST_REQUESTS:
            return HTTPException(503, _BUSY, {"Retry-After": "1"})
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point a name of its own at this machine, but not a bare address."""
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        with suppress(ValueError):
            return bool(ipaddress.ip_address(name).version)
        return name in self._hosts
