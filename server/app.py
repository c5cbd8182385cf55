"""The app: `uvicorn fashionsim.server.app:app`, or `create_app` with settings of your own."""

import contextlib
import os
import sys
from collections.abc import AsyncIterator

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse

import fashionsim
from fashionsim.core import engines
from fashionsim.core.errors import InputError
from fashionsim.core.validation import explain
from fashionsim.server import live, mcp_routes, origins, routes, web, websocket
from fashionsim.server.schemas import CLIENT_ERRORS, api_error_for
from fashionsim.server.sessions import SessionPool
from fashionsim.server.settings import Settings

# OpenEnv's validator reads the version of its standard from the OpenAPI document.
OPENENV_STANDARD = "1.0.0"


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
    app.state.bound_address = os.environ.get("UVICORN_HOST")  # `launch.run` knows it for certain.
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
    app.include_router(mcp_routes.router)
    app.include_router(websocket.router)
    app.include_router(web.router)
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


app = create_app()


def main() -> int:
    """Run `fashionsim serve`. OpenEnv expects this entry point here."""
    from fashionsim import cli

    return cli.main_as_server()


if __name__ == "__main__":
    sys.exit(main())
