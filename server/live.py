"""A built-in policy playing a session on a timer, and the routes that control and watch it."""

import asyncio
import contextlib
import functools
import logging
import time
from collections.abc import AsyncIterator, Callable
from typing import Annotated

from fastapi import Header, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from fashionsim.core.environment import Observation, TaskInfo
from fashionsim.core.errors import InputError, NoEpisode, did_you_mean
from fashionsim.policies.lookup import is_offered
from fashionsim.server import schemas
from fashionsim.server.baselines import NOOP, player_for
from fashionsim.server.event_log import EventLog, LiveStatus, Tick
from fashionsim.server.schemas import CALLERS_MISTAKES, refusal_for
from fashionsim.server.session import Session
from fashionsim.server.sessions import (
    SessionDep,
    SessionId,
    SessionPool,
    SessionPoolDep,
    in_use,
    new_router,
    reply,
)

router = new_router("live")
_log = logging.getLogger(__name__)

KEEPALIVE_SECONDS = 15.0

Player = Callable[[Observation], BaseModel]


class LiveRequest(schemas.Form):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"seed": 0, "mode": "heuristic", "interval_ms": 500}]}
    )

    task_name: schemas.Name | None = None
    seed: schemas.Seed | None = None
    held_out: schemas.HeldOut = False
    mode: schemas.Name = Field(default="heuristic", description="`noop`, or one of the task's `policies`.")
    interval_ms: int = Field(default=500, ge=0, le=60_000, strict=True)
    expected_step: schemas.Count | None = Field(
        default=None, description="With it, nothing is reset: the episode must be under way, at this step."
    )

    @property
    def chooses_episode(self) -> bool:
        return bool(self.task_name or self.seed is not None or self.held_out)


class LiveStart(LiveStatus):
    result: schemas.StepResult = Field(description="What the policy sees first.")


@router.post("/live/start", response_model=LiveStart)
async def start(lobby: SessionPoolDep, session_id: SessionId, body: LiveRequest | None = None) -> Response:
    """Let a policy play to the end: the episode under way, or a new one if the request chooses one."""
    request = body or LiveRequest()
    if request.expected_step is not None:
        if request.chooses_episode:
            raise InputError(
                "expected_step is for the episode under way: leave out task_name, seed, held_out"
            )
        lobby.find(session_id)  # One that has expired says so.
    with lobby.claim(session_id) as session:
        name = session.task_name if request.task_name is None else request.task_name
        _check_mode(request.mode, await lobby.menu.describe(name))
        if request.expected_step is None:
            session.stop_live()
        async with session.lock:
            under_way = session.observation is not None and not session.observation.done
            if request.expected_step is not None:
                _check_turn(session, request.expected_step)
            elif not under_way or request.chooses_episode:
                chosen = request.model_dump(include=set(schemas.ResetRequest.model_fields))
                await session.reset_held(schemas.ResetRequest(**chosen))
            session.stop_live()  # Another start may have slipped in while this one waited for the lock.
            ticker = session.ticker = EventLog(
                session.task_name, request.mode, request.interval_ms, lobby.backlogs
            )
            ticker.runner = asyncio.create_task(_run(session, ticker, request))
            session.ticker_started.set()
            opening = session.outcome(session.episode()[1]).json
        return reply(schemas.with_member(ticker.status.model_dump(), "result", opening))


@router.post("/live/stop")
async def stop(session: SessionDep) -> LiveStatus:
    """Stop the run. Its episode can be played on."""
    session.stop_live()
    return await status(session)


@router.get("/live/status")
async def status(session: SessionDep) -> LiveStatus:
    return session.ticker.status if session.ticker else LiveStatus()


@router.get("/live/latest", response_model=Tick)
async def latest(session: SessionDep) -> Response:
    """The last tick; before the first, `tick` is 0 and there is no action or result."""
    written = session.ticker and session.ticker.latest
    return reply(written or schemas.dump(Tick(tick=0, step_count=0, action=None, result=None)))


@router.get("/live/stream", response_class=StreamingResponse)
async def stream(
    lobby: SessionPoolDep,
    session_id: SessionId,
    session: SessionDep,
    last_event_id: Annotated[int, Header(ge=0, description="The last tick already seen.")] = 0,
) -> Response:
    """Server-sent events: the run's ticks from its first, then `end`. With no run, it waits for one."""
    ticker = session.ticker
    if ticker and not ticker.status.running and last_event_id >= max(ticker.status.tick, 1):
        return Response(status_code=204)  # This is how a browser is told to stop reconnecting.
    return StreamingResponse(
        _events(lobby, session_id, last_event_id),
        media_type="text/event-stream",
        headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"},
    )


def _check_mode(mode: str, task: TaskInfo) -> None:
    """`Environment.player` would import any module:function, which is not for a client to choose."""
    modes = dict.fromkeys((NOOP, *task.policies))
    if not is_offered(mode, modes):
        raise InputError(
            f"unknown mode {mode!r}{did_you_mean(mode, modes)}: {task.name} has {', '.join(modes)}"
        )


def _check_turn(session: Session, expected_step: int) -> None:
    state = session.episode()[0].state
    if state.done:
        raise NoEpisode("the episode is over: call reset to start another")
    if state.step_count != expected_step:
        raise NoEpisode(
            f"expected_step is {expected_step}, but the episode's step_count is {state.step_count}"
        )


async def _run(session: Session, ticker: EventLog, request: LiveRequest) -> None:
    try:
        with in_use(session):
            await _play(session, ticker, request.mode, request.interval_ms / 1000)
    except CALLERS_MISTAKES as mistake:
        ticker.status.error = refusal_for(mistake).detail
    except Exception as error:
        _log.exception("a live run failed")
        ticker.status.error = f"the {request.mode} policy failed with {type(error).__name__}"
    finally:
        ticker.stop()


async def _play(session: Session, ticker: EventLog, mode: str, interval: float) -> None:
    lane, status = (session.task_name, mode), ticker.status
    player: Player | None = None
    while status.running and not status.done:
        due = time.monotonic() + interval
        async with session.lock:
            if not status.running:
                return
            env, observation = session.episode()
            if not observation.done:  # A step by hand may have ended it.
                if player is None:
                    player = await session.workers.in_thread(lane, functools.partial(player_for, env, mode))
                action = await session.workers.in_thread(lane, functools.partial(player, observation))
                if not status.running:
                    return
                observation, result, _ = await session.step_held(action)
                ticker.record(env.state.step_count, action, result)
            status.done = observation.done
        if status.running and not status.done:
            await ticker.wait(due - time.monotonic())


async def _events(lobby: SessionPool, session_id: str | None, seen: int) -> AsyncIterator[str | bytes]:
    try:
        with lobby.claim(session_id) as session:
            while session.ticker is None and not session.ended:
                yield ": waiting for /live/start\n\n"
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(session.ticker_started.wait(), KEEPALIVE_SECONDS)
    except CALLERS_MISTAKES as mistake:
        yield _end(LiveStatus(error=refusal_for(mistake).detail))
        return
    if (ticker := session.ticker) is None:
        yield _end(LiveStatus())
        return
    while ticker.status.running or seen < ticker.status.tick:
        if seen >= ticker.status.tick:
            await ticker.wait(KEEPALIVE_SECONDS)
        if tick := ticker.after(seen):
            seen, written = tick
            yield b"id: %d\ndata: %s\n\n" % (seen, written)
            await asyncio.sleep(0)  # Or a long replay would be written at one go.
        else:
            yield ": no tick yet\n\n"
    yield _end(ticker.status)


def _end(status: LiveStatus) -> str:
    return f"event: end\ndata: {schemas.dump(status)}\n\n"
