"""Reading a transcript back: to check its score, to resume it, or to train on it."""

import contextlib
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from fashionsim.adapters.signatures import fields_of
from fashionsim.adapters.tools import WAIT, act_tool, how_to_call, open_task, split_terms
from fashionsim.adapters.window import Terms, Window
from fashionsim.agent import prompts
from fashionsim.agent.handles import EnvHandle, open_handle, plain
from fashionsim.agent.llm import CONTEXT, MAX_TOKENS
from fashionsim.agent.transcript import Step, Transcript, read
from fashionsim.core.environment import Observation, whole_number
from fashionsim.core.errors import InputError, InvalidAction
from fashionsim.core.tasks import Task
from fashionsim.core.validation import checked_flag
from fashionsim.core.versions import versioned_name

# -- Play written out as a conversation of tool calls, word for word as `ToolEnvironment` would hold it.


Message = dict[str, Any]


def examples_of(
    task: Task, seed: int, steps: Iterable[Step], max_steps: int | None, keywords: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    """Every `max_steps` steps open a new conversation. `keywords` are as for `ToolEnvironment`."""
    turns = None if max_steps is None else whole_number("max_steps", max_steps)
    terms, settings = split_terms(Terms(), keywords)
    env = open_task(task, settings)
    observation, worth, schema = env.reset(seed), env.opening_worth(), env.action_schema()
    tools, by_fields = [act_tool(schema).schema(), WAIT.schema()], bool(fields_of(schema))
    window: Window | None = None
    messages: list[Message] = []
    for step in steps:
        if window is None or not window.turns_left:
            window = Window(env, window.observation if window else observation, turns, worth, terms)
            messages = [{"role": "user", "content": window.opening(how_to_call(schema))}]
        waits = plain(env.parse_action(step.action)) == plain(env.pass_action())
        name = "wait" if waits else "act"
        arguments = {} if waits else step.action if by_fields else {"action": step.action}
        call = {"type": "function", "function": {"name": name, "arguments": arguments}}
        reply = {"role": "assistant", "content": "", "tool_calls": [call]}
        if not step.forced_pass:
            yield {"prompt": messages, "completion": [reply], "tools": tools}
        messages = [*messages, reply, {"role": "tool", "name": name, "content": window.act(step.action)}]


def replay(
    path: str | os.PathLike[str], task: Task | None = None, *, env_url: str | None = None, **settings: Any
) -> dict[str, float]:
    """Play a transcript's actions again, with no model, and return the figures that they earn.

    Raises `InputError` unless every reward and the result are as recorded. `task` and `settings` say where
    the task's files are, if they have moved.
    """
    transcript = read(path)
    with _replayed(transcript, task, settings, env_url) as (seat, obs):
        if not obs.done:
            raise InputError(
                f"{path} is unfinished, at step {len(transcript.steps)}: run its command again to resume it"
            )
        return confirmed_figures(seat, transcript)


@contextlib.contextmanager
def _replayed(
    transcript: Transcript, task: Task | None, settings: dict[str, Any], env_url: str | None
) -> Iterator[tuple[EnvHandle, Observation]]:
    """A seat after the recorded steps, each of which has given its recorded reward."""
    path, header = transcript.path, transcript.header
    if not (source := task or header.source):
        raise InputError(f"{path} was played on a task held in memory: pass that task")
    with contextlib.closing(open_handle(source, header.settings | settings, env_url)) as seat:
        if seat.task.version != header.task_version:
            raise InputError(
                f"{path} was played on {versioned_name(header.task, header.task_version)},"
                f" not {versioned_name(seat.task.name, seat.task.version)}"
            )
        obs = seat.reset(header.seed)
        for step in transcript.steps:
            obs = repeat(seat, transcript, step)
        yield seat, obs


def repeat(seat: EnvHandle, transcript: Transcript, step: Step) -> Observation:
    try:
        obs = seat.step(step.action)
    except InvalidAction as error:
        raise diverged(transcript, f"the action of step {step.step} is rejected ({error})") from None
    if obs.done != step.done or not _close(obs.reward or 0.0, step.reward or 0.0):
        how = f"gives reward {obs.reward} and done {obs.done}, not {step.reward} and {step.done}"
        raise diverged(transcript, f"step {step.step} {how}")
    return obs


def confirmed_figures(seat: EnvHandle, transcript: Transcript) -> dict[str, float]:
    figures = {"steps": float(len(transcript.steps))} | seat.figures()
    for name, recorded in (transcript.ending.figures if transcript.ending else {}).items():
        if name in figures and not _close(figures[name], recorded):
            raise diverged(transcript, f"{name} comes to {figures[name]}, not {recorded}")
    return figures


def diverged(transcript: Transcript, how: str) -> InputError:
    return InputError(f"{transcript.path} does not replay: {how}. The task or the transcript has changed")


def alike(ours: Any, theirs: Any) -> bool:
    """Whether two actions are the same, but for rounding in their last digits."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(alike(ours[key], theirs[key]) for key in ours)
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(alike, ours, theirs))
    return (
        _close(ours, theirs)
        if isinstance(ours, float) and isinstance(theirs, float)
        else bool(ours == theirs)
    )


def _close(ours: float, theirs: float) -> bool:
    """Another type of CPU may sum in another order."""
    return math.isclose(ours, theirs, rel_tol=1e-7, abs_tol=1e-7)


def chat_examples(
    path: str | os.PathLike[str],
    *,
    context: int = CONTEXT,
    max_tokens: int = MAX_TOKENS,
    tool_calls: bool = False,
    task: Task | None = None,
    max_steps: int | None = None,
    **terms: Any,
) -> Iterator[dict[str, Any]]:
    """Each step as `{"prompt", "completion"}` messages, as an `Agent` of these settings would meet it.

    With `tool_calls`, they are as `ToolEnvironment(task, **terms)` would hold them, in conversations of
    `max_steps` turns, and `"tools"` has the schemas. That plays the episode again, so `task` says where its
    files are if they have moved. Forced passes are left out, as nobody chose them.
    """
    transcript = read(path)
    if checked_flag("tool_calls", tool_calls):
        if (context, max_tokens) != (CONTEXT, MAX_TOKENS):
            raise InputError(
                "tool calls are sized by max_steps, opening_tokens and step_tokens, not by context"
            )
        settings = split_terms(Terms(), terms)[1]
        with _replayed(transcript, task, settings, None):
            keywords = transcript.header.settings | terms
        source = task or transcript.header.source
        yield from examples_of(source, transcript.header.seed, transcript.steps, max_steps, keywords)
        return
    if given := [name for name, value in {"task": task, "max_steps": max_steps, **terms}.items() if value]:
        raise InputError(f"{', '.join(given)} can be given only with tool_calls=True")
    instructions, steps = transcript.header.instructions, transcript.steps
    for step in steps:
        if not step.forced_pass:
            now = prompts.with_notes(step.observation, step.notes)
            budget = min(step.shortened_to or context, context - max_tokens)
            yield {
                "prompt": prompts.conversation(instructions, steps[: step.step], now, budget),
                "completion": [prompts.said("assistant", prompts.as_json(step.action))],
            }
