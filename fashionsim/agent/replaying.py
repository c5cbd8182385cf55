"""Replaying a transcript: to verify its score, to resume it, or to turn it into training examples."""

import contextlib
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from fashionsim.adapters.signatures import fields_of
from fashionsim.adapters.tool_rollout import RolloutConfig, ToolRollout
from fashionsim.adapters.tools import act_tool, how_to_call, open_task, split_config, tool_schemas
from fashionsim.agent import prompts
from fashionsim.agent.handles import EnvHandle, action_json, open_handle
from fashionsim.agent.llm import CONTEXT, MAX_TOKENS
from fashionsim.agent.transcript import Step, Transcript, read
from fashionsim.core.agent_memory import AgentMemory
from fashionsim.core.environment import FORECAST_PREFIX, Observation
from fashionsim.core.errors import InputError, InvalidAction
from fashionsim.core.tasks import Task
from fashionsim.core.validation import checked_flag, whole_number
from fashionsim.core.versions import versioned_name

Message = dict[str, Any]

_FORECAST_LINE = re.compile(rf"\n{FORECAST_PREFIX}.*")
_NUMBER = re.compile(r"(-?[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?)")


def replay(
    path: str | os.PathLike[str], task: Task | None = None, *, env_url: str | None = None, **settings: object
) -> dict[str, float]:
    """Play a transcript's actions again, with no model, and return the figures that they earn.

    Raises `InputError` unless every reward and the result are as recorded. `task` and `settings` say where
    the task's files are, if they have moved.
    """
    transcript = read(path)
    with _replayed(transcript, task, settings, env_url) as (handle, obs):
        if not obs.done:
            raise InputError(
                f"{path} is unfinished, at step {len(transcript.steps)}: run its command again to resume it"
            )
        return confirmed_figures(handle, transcript)


@contextlib.contextmanager
def _replayed(
    transcript: Transcript, task: Task | None, settings: dict[str, object], env_url: str | None
) -> Iterator[tuple[EnvHandle, Observation]]:
    """A handle that has replayed the recorded steps, each of which gave its recorded reward."""
    with _reopened(transcript, task, settings, env_url) as (handle, obs):
        for step in transcript.steps:
            obs = replay_step(handle, transcript, step)
        yield handle, obs


@contextlib.contextmanager
def _reopened(
    transcript: Transcript, task: Task | None, settings: dict[str, object], env_url: str | None
) -> Iterator[tuple[EnvHandle, Observation]]:
    """A handle at the start of the recorded episode, and the opening observation."""
    path, header = transcript.path, transcript.header
    if not (source := task or header.source):
        raise InputError(f"{path} was played on a task held in memory: pass that task")
    with contextlib.closing(open_handle(source, header.settings | settings, env_url)) as handle:
        if handle.task.version != header.task_version:
            raise InputError(
                f"{path} was played on {versioned_name(header.task, header.task_version)},"
                f" not {versioned_name(handle.task.name, handle.task.version)}"
            )
        yield handle, handle.reset(header.seed)


def replay_step(handle: EnvHandle, transcript: Transcript, step: Step) -> Observation:
    """Take a recorded step again. Raises `InputError` if its outcome differs."""
    try:
        obs = handle.step(step.action)
    except InvalidAction as error:
        raise divergence_error(transcript, f"the action of step {step.step} is rejected ({error})") from None
    if obs.done != step.done or not _close(obs.reward or 0.0, step.reward or 0.0):
        detail = f"gives reward {obs.reward} and done {obs.done}, not {step.reward} and {step.done}"
        raise divergence_error(transcript, f"step {step.step} {detail}")
    return obs


def confirmed_figures(handle: EnvHandle, transcript: Transcript) -> dict[str, float]:
    """The episode's figures, checked against those that the transcript records."""
    figures = {"steps": float(len(transcript.steps))} | handle.figures()
    for name, recorded in (transcript.ending.figures if transcript.ending else {}).items():
        if name in figures and not _close(figures[name], recorded):
            raise divergence_error(transcript, f"{name} comes to {figures[name]}, not {recorded}")
    return figures


def divergence_error(transcript: Transcript, detail: str) -> InputError:
    return InputError(f"{transcript.path} does not replay: {detail}. The task or the transcript has changed")


def same_action(ours: object, theirs: object) -> bool:
    """Whether two actions are equal, apart from rounding in their last digits."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(same_action(ours[key], theirs[key]) for key in ours)
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(same_action, ours, theirs))
    return (
        _close(ours, theirs)
        if isinstance(ours, float) and isinstance(theirs, float)
        else bool(ours == theirs)
    )


def same_text(ours: str, theirs: str) -> bool:
    """Whether two observations are equal, apart from one unit in the last decimal of any number.

    A sum taken in another order, as on another type of CPU, can round a tie the other way. A forecast
    is left out, since a later release may forecast better.
    """
    ours, theirs = (_FORECAST_LINE.sub("", text) for text in (ours, theirs))
    if ours == theirs:
        return True
    first, second = _NUMBER.split(ours), _NUMBER.split(theirs)
    return first[::2] == second[::2] and all(map(_same_number, first[1::2], second[1::2]))


def _same_number(ours: str, theirs: str) -> bool:
    decimals = max(len(number.partition(".")[2]) for number in (ours, theirs))
    if not decimals:
        return ours == theirs
    difference = Decimal(ours.replace(",", "")) - Decimal(theirs.replace(",", ""))
    return abs(difference) <= Decimal(1).scaleb(-decimals)


def _close(ours: float, theirs: float) -> bool:
    """Equal within rounding, since another type of CPU may sum in another order."""
    return math.isclose(ours, theirs, rel_tol=1e-7, abs_tol=1e-7)


def chat_examples(
    path: str | os.PathLike[str],
    *,
    context: int = CONTEXT,
    max_tokens: int = MAX_TOKENS,
    tool_calls: bool = False,
    task: Task | None = None,
    max_steps: int | None = None,
    **config: object,
) -> Iterator[dict[str, Any]]:
    """Each step as `{"prompt", "completion"}` messages, as an `Agent` of these settings would meet it.

    With `tool_calls`, they are as `ToolEnvironment(task, **config)` would hold them, in conversations of
    `max_steps` turns, and `"tools"` has the schemas. Either form plays the episode again, so `task` says
    where its files are if they have moved. Forced passes are left out, as nobody chose them.
    """
    transcript = read(path)
    if checked_flag("tool_calls", tool_calls):
        if (context, max_tokens) != (CONTEXT, MAX_TOKENS):
            raise InputError(
                "tool calls are sized by max_steps, opening_tokens and step_tokens, not by context"
            )
        settings = split_config(RolloutConfig(), config)[1]
        with _replayed(transcript, task, settings, None):
            keywords = transcript.header.settings | config
        source = task or transcript.header.source
        yield from _tool_call_examples(source, transcript.header.seed, transcript.steps, max_steps, keywords)
        return
    if given := [name for name, value in {"max_steps": max_steps, **config}.items() if value]:
        raise InputError(f"{', '.join(given)} can be given only with tool_calls=True")
    with _reopened(transcript, task, {}, None) as (handle, opening):
        conversation = prompts.Conversation(transcript.header.instructions, opening)
        for step in transcript.steps:
            if not step.forced_pass:
                budget = min(step.shortened_to or context, context - max_tokens)
                notes = "" if step.own_notes is None else f"<notes>{step.own_notes}</notes>\n"
                yield {
                    "prompt": conversation.prompt(budget, step.notes).messages,
                    "completion": [prompts.chat_message("assistant", notes + prompts.as_json(step.action))],
                }
            conversation.record(step, replay_step(handle, transcript, step))


def _tool_call_examples(
    task: Task, seed: int, steps: Iterable[Step], max_steps: int | None, keywords: Mapping[str, object]
) -> Iterator[dict[str, Any]]:
    """The steps as tool calls, word for word as a `ToolEnvironment` with these `keywords` has them.

    A new conversation starts every `max_steps` steps.
    """
    turns = None if max_steps is None else whole_number("max_steps", max_steps)
    config, settings = split_config(RolloutConfig(), keywords)
    env = open_task(task, settings)
    observation, worth, schema = env.reset(seed), env.opening_worth(), env.action_schema()
    tools, by_fields = tool_schemas(act_tool(schema)), bool(fields_of(schema))
    rollout: ToolRollout | None = None
    messages: list[Message] = []
    for step in steps:
        if rollout is None or not rollout.turns_left:
            observation = rollout.observation if rollout else observation
            rollout = ToolRollout(env, observation, turns, worth, config, AgentMemory(observation))
            messages = [{"role": "user", "content": rollout.opening(how_to_call(schema))}]
        waits = action_json(env.parse_action(step.action)) == action_json(env.pass_action())
        name = "wait" if waits else "act"
        arguments = {} if waits else step.action if by_fields else {"action": step.action}
        call = {"type": "function", "function": {"name": name, "arguments": arguments}}
        reply = {"role": "assistant", "content": "", "tool_calls": [call]}
        if not step.forced_pass:
            yield {"prompt": messages, "completion": [reply], "tools": tools}
        messages = [*messages, reply, {"role": "tool", "name": name, "content": rollout.act(step.action)}]
