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
from fashionsim.server.commentary import NOOP, player_for
from fashionsim.server.event_log import EventLog, LiveStatus, Tick
from fashionsim.server.schemas import CLIENT_ERRORS, api_error_for
from fashionsim.server.sessions import (
    Session,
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


class LiveRequest(schemas.StrictRequest):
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
async def start(pool: SessionPoolDep, session_id: SessionId, body: LiveRequest | None = None) -> Response:
    """Let a policy play to the end: the episode under way, or a new one if the request chooses one."""
    request = body or LiveRequest()
    if request.expected_step is not None:
        if request.chooses_episode:
            raise InputError(
                "expected_step is for the episode under way: leave out task_name, seed, held_out"
            )
        pool.find(session_id)  # One that has expired says so.
    with pool.claim(session_id) as session:
        name = session.task_name if request.task_name is None else request.task_name
        _check_mode(request.mode, await pool.catalog.describe(name))
        if request.expected_step is None:
            session.stop_live()
        async with session.lock:
            under_way = session.observation is not None and not session.observation.done
            if request.expected_step is not None:
                _check_expected_step(session, request.expected_step)
            elif not under_way or request.chooses_episode:
                chosen = request.model_dump(include=set(schemas.ResetRequest.model_fields))
                await session.reset_locked(schemas.ResetRequest(**chosen))
            session.stop_live()  # Another start may have slipped in while this one waited for the lock.
            event_log = session.event_log = EventLog(
                session.task_name, request.mode, request.interval_ms, pool.backlog_budget
            )
            event_log.runner = asyncio.create_task(_run(session, event_log, request))
            session.live_started.set()
            opening = session.outcome().json
        return reply(schemas.with_member(event_log.status.model_dump(), "result", opening))


@router.post("/live/stop")
async def stop(session: SessionDep) -> LiveStatus:
    """Stop the run. Its episode can be played on."""
    session.stop_live()
    return await status(session)


@router.get("/live/status")
async def status(session: SessionDep) -> LiveStatus:
    return session.event_log.status if session.event_log else LiveStatus()


@router.get("/live/latest", response_model=Tick)
async def latest(session: SessionDep) -> Response:
    """The last tick; before the first, `tick` is 0 and there is no action or result."""
    serialized = session.event_log and session.event_log.latest
    return reply(serialized or schemas.dump(Tick(tick=0, step_count=0, action=None, result=None)))


@router.get("/live/stream", response_class=StreamingResponse)
async def stream(
    pool: SessionPoolDep,
    session_id: SessionId,
    session: SessionDep,
    last_event_id: Annotated[int, Header(ge=0, description="The last tick already seen.")] = 0,
) -> Response:
    """Server-sent events: the run's ticks from its first, then `end`. With no run, it waits for one."""
    event_log = session.event_log
    if event_log and not event_log.status.running and last_event_id >= max(event_log.status.tick, 1):
        return Response(status_code=204)  # This is how a browser is told to stop reconnecting.
    return StreamingResponse(
        _events(pool, session_id, last_event_id),
        media_type="text/event-stream",
        headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"},
    )


def _check_mode(mode: str, task: TaskInfo) -> None:
    """Refuse all but the task's own policies, since `Environment.player` would import any module:function."""
    modes = dict.fromkeys((NOOP, *task.policies))
    if not is_offered(mode, modes):
        raise InputError(
            f"unknown mode {mode!r}{did_you_mean(mode, modes)}: {task.name} has {', '.join(modes)}"
        )


def _check_expected_step(session: Session, expected_step: int) -> None:
    state = session.episode()[0].state
    if state.done:
        raise NoEpisode("the episode is over: call reset to start another")
    if state.step_count != expected_step:
        raise NoEpisode(
            f"expected_step is {expected_step}, but the episode's step_count is {state.step_count}"
        )


async def _run(session: Session, event_log: EventLog, request: LiveRequest) -> None:
    try:
        with in_use(session):
            await _play(session, event_log, request.mode, request.interval_ms / 1000)
    except CLIENT_ERRORS as error:
        event_log.status.error = api_error_for(error).detail
    except Exception as error:
        _log.exception("a live run failed")
        event_log.status.error = f"the {request.mode} policy failed with {type(error).__name__}"
    finally:
        event_log.stop()


async def _play(session: Session, event_log: EventLog, mode: str, interval: float) -> None:
    pool_key, status = (session.task_name, mode), event_log.status
    player: Player | None = None
    while status.running and not status.done:
        due = time.monotonic() + interval
        async with session.lock:
            if not status.running:
                return
            env, observation = session.episode()
            if not observation.done:  # A step by hand may have ended it.
                if player is None:
                    player = await session.workers.in_thread(
                        pool_key, functools.partial(player_for, env, mode)
                    )
                action = await session.workers.in_thread(pool_key, functools.partial(player, observation))
                if not status.running:
                    return
                observation, result, _ = await session.step_locked(action)
                event_log.record(env.state.step_count, action, result)
            status.done = observation.done
        if status.running and not status.done:
            await event_log.wait(due - time.monotonic())


async def _events(pool: SessionPool, session_id: str | None, seen: int) -> AsyncIterator[str | bytes]:
    try:
        with pool.claim(session_id) as session:
            while session.event_log is None and not session.ended:
                yield ": waiting for /live/start\n\n"
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(session.live_started.wait(), KEEPALIVE_SECONDS)
    except CLIENT_ERRORS as error:
        yield _end(LiveStatus(error=api_error_for(error).detail))
        return
    if (event_log := session.event_log) is None:
        yield _end(LiveStatus())
        return
    while event_log.status.running or seen < event_log.status.tick:
        if seen >= event_log.status.tick:
            await event_log.wait(KEEPALIVE_SECONDS)
        if tick := event_log.after(seen):
            seen, serialized = tick
            yield b"id: %d\ndata: %s\n\n" % (seen, serialized)
            await asyncio.sleep(0)  # Yields, so that a long backlog does not block other requests.
        else:
            yield ": no tick yet\n\n"
    yield _end(event_log.status)


def _end(status: LiveStatus) -> str:
    return f"event: end\ndata: {schemas.dump(status)}\n\n"
