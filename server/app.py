"""Building the app, and running it under uvicorn.

Use `uvicorn fashionsim.server.app:app`, or call `create_app` with settings of your own.
"""

import asyncio.selector_events
import contextlib
import gc
import os
import socket
import sys
from collections.abc import AsyncIterator

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse

import fashionsim
from fashionsim.core import engines
from fashionsim.core.errors import InputError
from fashionsim.core.validation import explain
from fashionsim.server import live, mcp, origins, routes, websocket
from fashionsim.server.schemas import CLIENT_ERRORS, api_error_for
from fashionsim.server.sessions import SessionPool
from fashionsim.server.settings import Settings

# OpenEnv's validator reads the version of its standard from the OpenAPI document.
OPENENV_STANDARD = "1.0.0"


BACKLOG = 2048
SPARE_FILES = 1024
READ_BYTES = 2**15


def create_app(settings: Settings | None = None) -> FastAPI:
    """Build the app.

    Raises `InputError` if a task given by its path does not load, or an allowed origin is not a URL.
    """
    settings = settings or Settings()
    allowed = origins.parse_allowed(settings.allowed_origins)
    pool = SessionPool(settings)

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        pool.close_all()
        pool.workers.close()

    app = FastAPI(
        title="fashionsim",
        summary=routes.DESCRIPTION,
        description=f"fashionsim {fashionsim.__version__}, under the OpenEnv contract. WebSocket: `/ws`.",
        version=OPENENV_STANDARD,
        lifespan=lifespan,
    )
    app.state.pool = pool
    app.state.bound_address = os.environ.get("UVICORN_HOST")  # `run` knows it for certain.
    if allowed:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[str(origin) for origin in allowed],
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Mcp-Session-Id"],
        )
    app.add_middleware(origins.OriginMiddleware, allowed=allowed)
    app.include_router(routes.play_router)
    app.include_router(routes.about_router)
    app.include_router(live.router)
    app.include_router(routes.commentary_router)
    graded = [engine for engine in engines.built_in() if engine.grader]
    app.include_router(routes.evaluation_router(graded[0].part("grader")))
    for engine in engines.known():
        if engine.grader and engine is not graded[0]:
            app.include_router(routes.evaluation_router(engine.part("grader")), prefix=f"/{engine.name}")
    app.include_router(mcp.router)
    app.include_router(websocket.router)
    app.include_router(routes.page_router)
    for error in (*CLIENT_ERRORS, RequestValidationError):
        app.add_exception_handler(error, _error_response)
    return app


async def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        # FastAPI's own reply quotes the input, and fails on a NaN there.
        findings = [{**each, "loc": each["loc"][1:]} for each in error.errors()]
        error.__traceback__ = None  # Frees the request at once, as `api_error_for` does.
        error = InputError(explain(findings, whole="body"))
    refusal = api_error_for(error)
    return JSONResponse({"detail": refusal.detail, "code": refusal.code}, refusal.status_code)


def listen(host: str, port: int) -> socket.socket:
    """Bind the socket here, not in uvicorn, so that a taken port gives one clear line.

    Port 0 picks a free one.
    """
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, UnicodeError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise InputError(f"cannot listen on {host}:{port}: {cause}; try another --host or --port") from None
    # Connections inherit this. Without it, each HTTP reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, pool: SessionPool) -> None:
        super().__init__(config)
        self._pool = pool

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Uvicorn waits for open responses before it tells the app, and an event stream would not end.
        self._pool.close_all()
        await super().shutdown(sockets)


def run(app: FastAPI, listener: socket.socket, access_log: bool = False) -> None:
    """Serve until interrupted."""
    host, port = listener.getsockname()[:2]
    app.state.bound_address = host
    address = f"[{host}]" if ":" in host else host
    print(f"fashionsim is serving at http://{address}:{port} (Ctrl+C stops it)", file=sys.stderr, flush=True)
    # While a thread compiles, the event loop waits this long for the GIL after every system call.
    sys.setswitchinterval(0.0005)
    # A step makes hundreds of objects that die by reference count; looking for cycles in each is wasted.
    gc.freeze()
    gc.set_threshold(50_000)
    # Uvicorn parses each read at one go, and asyncio's usual 256 KiB can hold 40,000 chunks of one byte.
    asyncio.selector_events._SelectorTransport.max_size = READ_BYTES  # type: ignore[attr-defined]  # noqa: SLF001
    _allow_open_files(app.state.pool.settings.max_sessions + SPARE_FILES)
    _Server(configure(app, access_log), app.state.pool).run([listener])


def configure(app: FastAPI, access_log: bool = False) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        backlog=BACKLOG,
        log_level="info" if access_log else "warning",
        ws_per_message_deflate=False,  # Compressing an observation takes longer than making it.
        ws_ping_timeout=None,  # A client whose model is thinking may answer no ping for minutes.
        timeout_keep_alive=75,  # At 5 s, both uvicorn and httpx give up on a connection, and they race.
        timeout_graceful_shutdown=3,
    )


def _allow_open_files(count: int) -> None:
    """Raise the limit on open files, often 1,024 or 256 at first, since each socket counts as one."""
    if sys.platform == "win32":
        return
    import resource

    allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = count if ceiling == resource.RLIM_INFINITY else min(count, ceiling)
    if allowed != resource.RLIM_INFINITY and allowed < wanted:
        with contextlib.suppress(ValueError, OSError):  # macOS has a ceiling that it does not report.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, ceiling))


app = create_app()


def main() -> int:
    """Run `fashionsim serve`. OpenEnv expects this entry point here."""
    from fashionsim import cli

    return cli.main_as_server()


if __name__ == "__main__":
    sys.exit(main())
