"""The web page and its files. The page plays through the public routes, like any other client."""

from pathlib import PurePath

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from fashionsim.server.sessions import SessionPoolDep

router = APIRouter(include_in_schema=False)

_PAGE_FILES = StaticFiles(packages=[("fashionsim.server", "static")])
_PLOTLY = StaticFiles(packages=[("plotly", "package_data")])
# Windows takes these from its registry, which often has a type for .js that browsers refuse to run.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Cache-Control": "no-cache",  # An upgrade must not leave a browser with modules of two versions.
    # Plotly styles its charts inline.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
}


@router.api_route("/", methods=["GET", "HEAD"])
@router.api_route("/dashboard", methods=["GET", "HEAD"])
@router.api_route("/web", methods=["GET", "HEAD"])
async def page(request: Request) -> Response:
    return await asset(request, "index.html")


@router.api_route("/static/board-{environment}.js", methods=["GET", "HEAD"])
async def board(pool: SessionPoolDep, environment: str) -> Response:
    """Serve an engine's own module beside the page's modules, so that it can import them."""
    file = await pool.catalog.board_file(environment)
    if file is None or not file.is_file():
        raise HTTPException(404)
    return FileResponse(file, headers=_HEADERS, media_type=_TYPES[".js"])


@router.api_route("/static/{name}", methods=["GET", "HEAD"])
async def asset(request: Request, name: str) -> Response:
    if not (media_type := _TYPES.get(PurePath(name).suffix)):
        raise HTTPException(404)
    files = _PLOTLY if name == "plotly.min.js" else _PAGE_FILES
    response = await files.get_response(name, request.scope)
    response.headers.update(_HEADERS | {"Content-Type": f"{media_type}; charset=utf-8"})
    return response
