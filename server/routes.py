"""The HTTP routes: playing, describing the server, scoring, commentary and the web page."""

from pathlib import PurePath
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

import fashionsim
from fashionsim.commentary import Quote
from fashionsim.core.errors import InputError, NoEpisode
from fashionsim.server import schemas
from fashionsim.server.commentary import EpisodeCommentary, Results
from fashionsim.server.event_log import Tick
from fashionsim.server.sessions import Session, SessionDep, SessionId, SessionPoolDep, new_router, reply
from fashionsim.server.task_catalog import Listing

DESCRIPTION = (
    "Retail simulators for RL and LLM agents: real shops' sales, a store, a multi-channel retailer "
    "and a Shopify audit."
)

play_router = new_router("play")
about_router = new_router("about")

_LIMIT_FIELDS = BeforeValidator(schemas.limit_fields)

# These routes serve a client that shows an episode to a person. Each needs a reset with `commentary`.
commentary_router = new_router("following")


class ResetRequest(schemas.ResetRequest):
    commentary: bool = Field(
        default=False, strict=True, description="Whether each result also tells a person what happened."
    )


class TaskList(BaseModel):
    tasks: list[Listing]


@play_router.post("/reset", response_model=schemas.StepResult)
async def reset(pool: SessionPoolDep, session_id: SessionId, body: ResetRequest | None = None) -> Response:
    """Start an episode. With no seed it is a new one, except on naming one of the five retailers."""
    request = body or ResetRequest()
    with pool.claim(session_id) as session:
        return reply((await session.reset(request, with_commentary=request.commentary)).json)


@play_router.post("/step", response_model=schemas.StepResult)
async def step(session: SessionDep, body: schemas.StepRequest) -> Response:
    """Take one action. A rejected one gives 422, and a step outside an episode or out of turn 409."""
    return reply((await session.step(body.action, body.expected_step)).json)


@play_router.get("/state")
async def state(session: SessionDep) -> Response:
    """Where the episode stands, and any hidden state unless the server runs with `--hide-state`."""
    return reply(schemas.dump(await session.state()))


@play_router.get("/grade")
@play_router.post("/grade")
async def grade(session: SessionDep) -> Response:
    """The episode so far: `task_name`, `score` and the environment's own figures."""
    return reply(schemas.dump(await session.grade()))


@play_router.get("/example")
async def example(session: SessionDep) -> dict[str, Any]:
    """`example_action`, which is valid right now, and `pass_action`, which changes nothing."""
    return await session.example()


@play_router.post("/close", status_code=204)
async def close(pool: SessionPoolDep, session_id: SessionId) -> None:
    """Drop the session's episode and free its slot."""
    pool.close(session_id)


@about_router.get("/health")
async def health() -> dict[str, str]:
    return {"status": "healthy"}


@about_router.get("/metadata")
async def metadata(pool: SessionPoolDep) -> dict[str, Any]:
    """The server's name, version, default task and load."""
    return {
        "name": "fashionsim",
        "description": DESCRIPTION,
        "version": fashionsim.__version__,
        "default_task": pool.catalog.default,
        "sessions": pool.occupied(),
        "max_sessions": pool.settings.max_sessions,
        "idle_timeout": pool.settings.idle_timeout,
    }


@about_router.get("/tasks")
async def tasks(pool: SessionPoolDep, held_out: bool = False, task_name: schemas.Name = "") -> TaskList:
    """The one task named, or else all, the default first; each as a reset with this `held_out` plays it."""
    if task_name:
        return TaskList(tasks=[await pool.catalog.describe(task_name, held_out)])
    return TaskList(tasks=await pool.catalog.describe_all(held_out))


@about_router.get("/schema")
async def schema(pool: SessionPoolDep, task_name: schemas.Name = "") -> dict[str, Any]:
    """JSON Schemas of the `action`, `observation` and `state` of a task, or else of the default task."""
    return await pool.catalog.schema(task_name or pool.catalog.default)


class Evaluation(BaseModel):
    mode: Literal["single", "multi_seed"]
    result: dict[str, Any]


def evaluation_router(grader: Any) -> APIRouter:
    """Build the `/evaluate` route, which scores the episode summaries that an engine's `grader` takes."""
    router, example = new_router("evaluate"), grader.EXAMPLE
    examples: list[Any] = [
        {"summary": example},
        {"summaries": [example, example], "variance_penalty": grader.DEFAULT_VARIANCE_PENALTY},
    ]

    class EvaluateRequest(schemas.StrictRequest):
        model_config = ConfigDict(json_schema_extra={"examples": examples})

        summary: Annotated[grader.Summary, _LIMIT_FIELDS] | None = None
        # The first bad summary ends the search, as a flood of errors would stop the server.
        summaries: Annotated[list[Annotated[grader.Summary, _LIMIT_FIELDS]], Field(fail_fast=True)] | None = (
            Field(default=None, description="One for each seed.")
        )
        variance_penalty: float = Field(default=grader.DEFAULT_VARIANCE_PENALTY, ge=0, strict=True)

    def evaluate(body: EvaluateRequest) -> Evaluation:
        """Grade one `summary`, or several `summaries` together. An episode's last `metadata` has its own."""
        if body.summary is not None and body.summaries is None:
            return Evaluation(mode="single", result=grader.grade(body.summary))
        if body.summaries is not None and body.summary is None:
            result = grader.aggregate(body.summaries, body.variance_penalty)
            return Evaluation(mode="multi_seed", result=result)
        raise InputError('give either "summary" or "summaries"')

    router.post("/evaluate")(evaluate)
    return router


class QuoteRequest(schemas.StrictRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"action": {}}]})

    action: dict[str, Any]


class Steps(BaseModel):
    step_count: int
    playing: str | None = Field(description="The policy that may yet take a step, if any.")
    error: str | None = Field(description="Why the last live run broke off, if it did.")
    steps: list[Tick] = Field(description="In order. One played by hand has `tick` 0.")


@commentary_router.get("/steps", response_model=Steps)
async def steps(session: SessionDep, after: Annotated[int, Query(ge=0)] = 0) -> Response:
    """The steps after that many: the latest, and those that the live run still keeps. It never waits."""
    latest, event_log = _commentary_of(session).latest, session.event_log
    step_count = latest.step_count if latest else 0
    ticks = event_log.between(after, step_count) if event_log else {}
    if latest and step_count > after and step_count not in ticks:
        ticks[step_count] = latest.as_tick()
    head = {
        "step_count": step_count,
        "playing": event_log.status.mode
        if event_log and event_log.runner and not event_log.runner.done()
        else None,
        "error": event_log and event_log.status.error,
    }
    return reply(schemas.with_member(head, "steps", f"[{b','.join(ticks.values()).decode()}]"))


@commentary_router.post("/quote", response_model=Quote)
async def quote(session: SessionDep, body: QuoteRequest) -> Response:
    """An action's mistakes, cost and risks, without playing it."""
    async with session.lock:
        commentary = _commentary_of(session)
        if session.episode()[1].done:
            raise NoEpisode("the episode is over: call reset to start another")
        pool_key = session.task_name, "quote"
        return reply(
            await session.workers.in_thread(pool_key, lambda: schemas.dump(commentary.quote(body.action)))
        )


@commentary_router.get("/rivals", name="rivals", response_model=Results)
async def baselines(session: SessionDep) -> Response:
    """Once the episode is over, how each built-in policy does in it. They play while it is asked for."""
    commentary = _commentary_of(session)
    if not session.episode()[1].done:
        raise NoEpisode("the baselines' results would give the episode away: finish it first")
    commentary.baselines.resume(session.workers)
    return reply(schemas.dump(commentary.baselines.results))


def _commentary_of(session: Session) -> EpisodeCommentary:
    session.episode()
    if session.commentary is None:
        raise NoEpisode('this episode has no commentary: reset with "commentary": true')
    return session.commentary


# The page plays through the public routes, like any other client.
page_router = APIRouter(include_in_schema=False)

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


@page_router.api_route("/", methods=["GET", "HEAD"])
@page_router.api_route("/dashboard", methods=["GET", "HEAD"])
@page_router.api_route("/web", methods=["GET", "HEAD"])
async def page(request: Request) -> Response:
    return await asset(request, "index.html")


@page_router.api_route("/static/board-{environment}.js", methods=["GET", "HEAD"])
async def board(pool: SessionPoolDep, environment: str) -> Response:
    """Serve an engine's own module beside the page's modules, so that it can import them."""
    file = await pool.catalog.board_file(environment)
    if file is None or not file.is_file():
        raise HTTPException(404)
    return FileResponse(file, headers=_HEADERS, media_type=_TYPES[".js"])


@page_router.api_route("/static/{name}", methods=["GET", "HEAD"])
async def asset(request: Request, name: str) -> Response:
    if not (media_type := _TYPES.get(PurePath(name).suffix)):
        raise HTTPException(404)
    files = _PLOTLY if name == "plotly.min.js" else _PAGE_FILES
    response = await files.get_response(name, request.scope)
    response.headers.update(_HEADERS | {"Content-Type": f"{media_type}; charset=utf-8"})
    return response
