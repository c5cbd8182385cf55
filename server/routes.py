"""The HTTP routes: playing, describing the server, scoring and commentary."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

import fashionsim
from fashionsim.commentary import Quote
from fashionsim.core.errors import InputError, NoEpisode
from fashionsim.server import schemas
from fashionsim.server.baselines import Results
from fashionsim.server.commentary import EpisodeCommentary
from fashionsim.server.event_log import Tick
from fashionsim.server.session import Session
from fashionsim.server.sessions import SessionDep, SessionId, SessionPoolDep, new_router, reply
from fashionsim.server.task_catalog import Listing

# -- Playing over HTTP, and asking what the server offers.


DESCRIPTION = (
    "Retail simulators for RL and LLM agents: real shops' sales, a store, a multi-channel retailer "
    "and a Shopify audit."
)

play = new_router("play")
about = new_router("about")


class ResetRequest(schemas.ResetRequest):
    commentary: bool = Field(
        default=False, strict=True, description="Whether each result also tells a person what happened."
    )


class TaskList(BaseModel):
    tasks: list[Listing]


@play.post("/reset", response_model=schemas.StepResult)
async def reset(lobby: SessionPoolDep, session_id: SessionId, body: ResetRequest | None = None) -> Response:
    """Start an episode. Naming a task without a seed starts from the task's default seed."""
    request = body or ResetRequest()
    with lobby.claim(session_id) as session:
        return reply((await session.reset(request, followed=request.commentary)).json)


@play.post("/step", response_model=schemas.StepResult)
async def step(session: SessionDep, body: schemas.StepRequest) -> Response:
    """Take one action. A rejected one gives 422, and a step outside an episode or out of turn 409."""
    return reply((await session.step(body.action, body.expected_step)).json)


@play.get("/state")
async def state(session: SessionDep) -> Response:
    """Where the episode stands, and any hidden state unless the server runs with `--hide-state`."""
    return reply(schemas.dump(await session.state()))


@play.get("/grade")
@play.post("/grade")
async def grade(session: SessionDep) -> Response:
    """The episode so far: `task_name`, `score` and the environment's own figures."""
    return reply(schemas.dump(await session.grade()))


@play.get("/example")
async def example(session: SessionDep) -> dict[str, Any]:
    """`example_action`, which is valid right now, and `pass_action`, which changes nothing."""
    return await session.example()


@play.post("/close", status_code=204)
async def close(lobby: SessionPoolDep, session_id: SessionId) -> None:
    """Drop the session's episode and free its place."""
    lobby.close(session_id)


@about.get("/health")
async def health() -> dict[str, str]:
    return {"status": "healthy"}


@about.get("/metadata")
async def metadata(lobby: SessionPoolDep) -> dict[str, Any]:
    """The server's name, version, default task and load."""
    return {
        "name": "fashionsim",
        "description": DESCRIPTION,
        "version": fashionsim.__version__,
        "default_task": lobby.menu.default,
        "sessions": lobby.occupied(),
        "max_sessions": lobby.settings.max_sessions,
        "idle_timeout": lobby.settings.idle_timeout,
    }


@about.get("/tasks")
async def tasks(lobby: SessionPoolDep, held_out: bool = False, task_name: schemas.Name = "") -> TaskList:
    """The one task named, or else all, the default first; each as a reset with this `held_out` plays it."""
    if task_name:
        return TaskList(tasks=[await lobby.menu.describe(task_name, held_out)])
    return TaskList(tasks=await lobby.menu.describe_all(held_out))


@about.get("/schema")
async def schema(lobby: SessionPoolDep, task_name: schemas.Name = "") -> dict[str, Any]:
    """JSON Schemas of the `action`, `observation` and `state` of a task, or else of the default task."""
    return await lobby.menu.schema(task_name or lobby.menu.default)


# -- Scoring episodes from their summaries, wherever they were played.


_COUNTED = BeforeValidator(schemas.few_fields)


class Evaluation(BaseModel):
    mode: Literal["single", "multi_seed"]
    result: dict[str, Any]


def router_for(grader: Any) -> APIRouter:
    """`/evaluate`, for the summaries that an engine's `grader` takes."""
    router, example = new_router("evaluate"), grader.EXAMPLE
    examples: list[Any] = [
        {"summary": example},
        {"summaries": [example, example], "variance_penalty": grader.DEFAULT_VARIANCE_PENALTY},
    ]

    class EvaluateRequest(schemas.Form):
        model_config = ConfigDict(json_schema_extra={"examples": examples})

        summary: Annotated[grader.Summary, _COUNTED] | None = None
        # The first bad summary ends the search, as a flood of errors would stop the server.
        summaries: Annotated[list[Annotated[grader.Summary, _COUNTED]], Field(fail_fast=True)] | None = Field(
            default=None, description="One for each seed."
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


# -- Routes for a client that shows an episode to a person. Each needs a reset that asked for `commentary`.


router = new_router("following")


class QuoteRequest(schemas.Form):
    model_config = ConfigDict(json_schema_extra={"examples": [{"action": {}}]})

    action: dict[str, Any]


class Steps(BaseModel):
    step_count: int
    playing: str | None = Field(description="The policy that may yet take a step, if any.")
    error: str | None = Field(description="Why the last live run broke off, if it did.")
    steps: list[Tick] = Field(description="In order. One played by hand has `tick` 0.")


@router.get("/steps", response_model=Steps)
async def steps(session: SessionDep, after: Annotated[int, Query(ge=0)] = 0) -> Response:
    """The steps after that many: the latest, and those that the live run still keeps. It never waits."""
    (step_count, latest), ticker = _follower(session).latest, session.ticker
    ticks = ticker.between(after, step_count) if ticker else {}
    if step_count > after:
        ticks.setdefault(step_count, latest)
    head = {
        "step_count": step_count,
        "playing": ticker.status.mode if ticker and ticker.runner and not ticker.runner.done() else None,
        "error": ticker and ticker.status.error,
    }
    return reply(schemas.with_member(head, "steps", f"[{b','.join(ticks.values()).decode()}]"))


@router.post("/quote", response_model=Quote)
async def quote(session: SessionDep, body: QuoteRequest) -> Response:
    """An action's mistakes, cost and risks, without playing it."""
    async with session.lock:
        follower = _follower(session)
        if session.episode()[1].done:
            raise NoEpisode("the episode is over: call reset to start another")
        lane = session.task_name, "quote"
        return reply(await session.workers.in_thread(lane, lambda: schemas.dump(follower.quote(body.action))))


@router.get("/rivals", response_model=Results)
async def rivals(session: SessionDep) -> Response:
    """Once the episode is over, how each built-in policy does in it. They play while it is asked for."""
    follower = _follower(session)
    if not session.episode()[1].done:
        raise NoEpisode("the rivals' results would give the episode away: finish it first")
    follower.rivals.play_on(session.workers)
    return reply(schemas.dump(follower.rivals.results))


def _follower(session: Session) -> EpisodeCommentary:
    session.episode()
    if session.follower is None:
        raise NoEpisode('this episode is not followed: reset with "commentary": true')
    return session.follower
