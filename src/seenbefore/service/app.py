"""Put the service together, and run it."""

import mimetypes
import socket
from collections.abc import Callable, Collection
from importlib.metadata import version
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from seenbefore.errors import NothingAdded, SeenBeforeError, StorageError, TooLarge
from seenbefore.files import make_folder
from seenbefore.gallery import Gallery
from seenbefore.names import as_text
from seenbefore.parallel import one_blas_thread
from seenbefore.results import Problem
from seenbefore.service.middleware import OPEN, AccessMiddleware
from seenbefore.service.routes import classify, history, inbox, quality
from seenbefore.service.routes import gallery as gallery_routes
from seenbefore.service.schemas import Access, Refusal, Stage
from seenbefore.service.state import AppState, LatestProgress
from seenbefore.service.tokens import Tokens

PAGE = Path(__file__).with_name("page")
STOP_SECONDS = 60  # for changes under way, and clients that do not read their answers
PAGE_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
REFUSALS = {
    400: "It cannot be done; `detail` says why",
    401: "No valid token",
    403: "Not with this token, host or origin",
    404: "There is no such thing",
    408: "The upload stalled",
    409: "The gallery is no longer as the client saw it; nothing was changed",
    413: "Too many bytes, pixels or files",
    422: "The request is malformed",
    503: "Overloaded, or the gallery's file cannot be used",
}


def create_app(
    state: AppState, tokens: Tokens, hosts: Collection[str], stopping: Callable[[], bool]
) -> FastAPI:
    # FastAPI's own documentation pages load scripts from elsewhere.
    app = FastAPI(title="seenbefore", version=version("seenbefore"), docs_url=None, redoc_url=None)
    refusals: dict[int | str, Any] = {
        status: {"model": Refusal, "description": meaning} for status, meaning in REFUSALS.items()
    }
    for part in (classify, gallery_routes, history, inbox, quality):
        app.include_router(part.routes(state), responses=refusals)

    @app.get("/health", tags=["service"])
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/access", tags=["service"], responses=refusals)
    def access(request: Request) -> Access:
        """What this token may do."""
        rights = tokens.rights(dict(request.scope["headers"])[b"authorization"])
        return Access(may_change=rights == "full", can_find=state.gallery.scenes() > 0)

    @app.get("/progress", tags=["service"], responses=refusals)
    async def progress() -> Stage | None:
        """How far the change that is under way has got."""
        return state.progress.stage

    @app.get("/metrics", tags=["service"], response_class=Response, responses=refusals)
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(state.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    async def refuse(request: Request, error: Exception) -> JSONResponse:
        status = (
            413 if isinstance(error, TooLarge) else 503 if isinstance(error, StorageError) else 400
        )
        detail = error.without_path if isinstance(error, SeenBeforeError) else str(error)
        if isinstance(error, RequestValidationError):
            first = error.errors()[0]
            status, detail = 422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        failed = error.failed if isinstance(error, NothingAdded) else ()
        refusal = Refusal(detail=as_text(detail), failed=[Problem(*each) for each in failed])
        return JSONResponse(refusal.model_dump(exclude_defaults=True), status)

    for kind in (SeenBeforeError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, refuse)
    for suffix, media_type in PAGE_TYPES.items():  # Windows would take them from its registry
        mimetypes.add_type(media_type, suffix)
    app.mount("/page", StaticFiles(directory=PAGE))
    app.add_middleware(AccessMiddleware, tokens=tokens, hosts=hosts, stopping=stopping)

    document = app.openapi()  # kept, so that these additions stay
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in OPEN else [{"token": []}]
    return app


def serve(
    path: Path,
    host: str,
    port: int,
    hosts: Collection[str],
    collect: bool,
    state: Path | None,
    announce: Callable[[str, Tokens], None],
) -> None:
    """Until it is interrupted. Tokens and inbox lie beside the gallery, or in `state`."""
    six = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if six else socket.AF_INET
        )
    except OSError as error:
        raise SeenBeforeError(
            f"cannot listen on {host}, port {port}: {error.strerror}; try another --port"
        ) from error
    with listener, one_blas_thread():
        # Connections inherit it. asyncio, which runs the server on Windows, would not set it.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        progress = LatestProgress()
        gallery = Gallery(path, progress, state=state)
        gallery.prepare()
        shared = AppState(gallery, collect, progress)
        make_folder(shared.inbox.path.parent)
        shared.waiting()  # so that one that cannot be used stops it now
        tokens = Tokens.at(gallery.side_file(".tokens"))
        app = create_app(shared, tokens, [host, *hosts], lambda: server.should_exit)
        settings = uvicorn.Config(
            app,
            log_level="warning",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        server = uvicorn.Server(settings)
        shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if six else host
        announce(f"http://{shown}:{listener.getsockname()[1]}", tokens)
        server.run([listener])
