"""`play`: run an agent's episodes concurrently, resume them from transcripts, and compare with baselines."""

import contextlib
import datetime
import json
import os
import queue
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

from fashionsim.agent.handles import EnvHandle, LocalHandle, action_json, open_handle, source_of
from fashionsim.agent.llm import Agent, Turn, make_turn
from fashionsim.agent.prompts import Conversation, instructions_for
from fashionsim.agent.replaying import (
    confirmed_figures,
    divergence_error,
    replay_step,
    same_action,
    same_text,
)
from fashionsim.agent.transcript import (
    START_AFRESH,
    Ending,
    Header,
    Step,
    TranscriptWriter,
    read,
    read_resumable,
    recording,
)
from fashionsim.core import tasks
from fashionsim.core.environment import Observation
from fashionsim.core.errors import InputError
from fashionsim.core.references import user_errors
from fashionsim.core.tasks import Task, held_out
from fashionsim.core.validation import MAX_SEED, checked_seed
from fashionsim.core.versions import former_names, listed_name
from fashionsim.evaluation.compare import FIRST_SEED, Comparison, compare, leakage_warnings
from fashionsim.evaluation.results import Result
from fashionsim.io.saving import making
from fashionsim.policies.lookup import find_policy, is_offered, is_play, is_policy_file

MAX_EPISODES, MAX_CONCURRENCY = 100_000, 256
BASELINES = ("pass", "heuristic")


@dataclass(frozen=True)
class Report:
    """What `play` returns: the agent's results beside the baselines', its counts and its transcripts."""

    result: Result
    """The player's episodes."""
    table: Comparison
    """The baselines, then the player."""
    counts: dict[str, int]
    """Replies, rejections, forced passes, tokens and so on, over all episodes."""
    transcripts: list[Path]

    def to_json(self) -> dict[str, Any]:
        return self.result.to_json() | {"counts": self.counts} | self.table.to_json()


def play(
    task: Task,
    player: Agent | str,
    episodes: int = 1,
    seed: int = FIRST_SEED,
    *,
    transcripts: str | os.PathLike[str] = "transcripts",
    baselines: Sequence[str] = BASELINES,
    concurrency: int = 4,
    env_url: str | None = None,
    progress: Callable[[str, int, int], None] | None = None,
    **settings: Any,
) -> Report:
    """Play episodes and write a transcript of each. Transcripts that are there already are resumed.

    Args:
        task: A name, a path or a result of `vary`; on a server, a name.
        player: An `Agent`; or a built-in name, a policy file or a `module:function`, which need no model.
        episodes: How many to play.
        seed: Episode `k` is the first episode of `seed + k`.
        transcripts: The folder to write to.
        baselines: Policies to compare with. They play in process, so a server's own task has none.
        concurrency: How many episodes wait on the model at once.
        env_url: A fashionsim server to play on.
        progress: Called with the player's name, the steps played, and the most that there can be.
        settings: Override the task's settings, such as `reward="profit"`. As in `compare`, a shop's history
            plays its held-out dates unless they say `split="train"`.
    """
    seeds = _seeds(episodes, checked_seed(seed))
    if not 1 <= concurrency <= MAX_CONCURRENCY:
        raise InputError(f"concurrency must be from 1 to {MAX_CONCURRENCY}, not {concurrency}")
    if env_url and not isinstance(player, Agent):
        raise InputError("a policy plays in process, not on a server: leave out the server's URL")
    name = player.model if isinstance(player, Agent) else player
    with contextlib.ExitStack() as stack:
        handles = [
            stack.enter_context(contextlib.closing(open_handle(task, settings, env_url, held_out=True)))
            for _ in range(min(concurrency, episodes) if isinstance(player, Agent) else 1)
        ]
        # Every check comes before the first paid request.
        warnings = _check_policy(handles[0], player) if isinstance(player, str) else ()
        plan = _plan_transcripts(Path(transcripts), _header_for(handles[0], task, player), seeds)
        others = [policy for policy in baselines if policy != name]
        results: list[Result] = []
        local = _local_handle(handles[0], task, seeds[0]) if others or not env_url else None
        if others and local:
            results += compare(task, others, episodes, seed, **handles[0].settings).results.values()
        stack.enter_context(making(Path(transcripts)))
        start = time.perf_counter()
        played = _play_all(handles, player, plan, lambda *done: progress(name, *done) if progress else None)
    seconds, counts = time.perf_counter() - start, Counter[str]()
    for episode in played:
        counts.update(episode.counts)
    result = Result.from_episodes(
        handles[0].task.name, name, seeds, [each.figures for each in played], seconds
    )
    if local:
        result = _with_product_sums(result, local, list(plan))
    result = replace(result, warnings=warnings)
    return Report(result, Comparison([*results, result]), dict(counts), list(plan))


def _seeds(episodes: int, first: int) -> range:
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {episodes}")
    if first + episodes - 1 > MAX_SEED:
        raise InputError(f"seed {first} is too large for {episodes:,} episodes: the last may be {MAX_SEED}")
    return range(first, first + episodes)


def _check_policy(handle: EnvHandle, policy: str) -> tuple[str, ...]:
    """Refuse an invalid policy before a transcript is named after it. Returns a valid one's warnings."""
    assert isinstance(handle, LocalHandle)
    sim = getattr(handle.env, "sim", None)
    if sim is not None and is_policy_file(policy):
        return leakage_warnings(policy, sim.policy(policy), [sim.backtest])
    if sim is not None and is_play(policy):
        trial = sim.clone()
        trial.begin(0)
        trial.policy(policy)(trial)  # This raises if the task lacks the play's products or ends.
    elif not is_offered(policy, handle.task.policies):
        find_policy(policy, dict.fromkeys(handle.task.policies))
    return ()


def _header_for(handle: EnvHandle, task: Task, player: Agent | str) -> Header:
    return Header(
        task=handle.task.name,
        task_version=handle.task.version,
        seed=0,
        settings=json.loads(json.dumps(handle.settings, default=str)),
        player=player.model if isinstance(player, Agent) else player,
        player_settings=player.settings if isinstance(player, Agent) else {},
        instructions=instructions_for(handle.pass_action()),
        source=source_of(task),
    )


def _file_stem(header: Header) -> str:
    return "-".join(
        re.sub(r"[^\w.-]+", "_", part[-30:]).lstrip(".-") for part in (header.task, header.player)
    )


def _plan_transcripts(folder: Path, header: Header, seeds: range) -> dict[Path, Header]:
    """The path and header of each episode's transcript. Raises if a file there is another run's."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file: transcripts go to a folder, with a file for each episode")
    plan = {_path_for(folder, header, seed): header.model_copy(update={"seed": seed}) for seed in seeds}
    for path, wanted in plan.items():
        read_resumable(path, wanted)
    return plan


def _path_for(folder: Path, header: Header, seed: int) -> Path:
    """The transcript's path. One that was begun under a former name of the task keeps that name."""
    for name in former_names(header.task, header.task_version):
        path = folder / f"{_file_stem(header.model_copy(update={'task': name}))}-{seed}.jsonl"
        with contextlib.suppress(InputError):
            if path.exists() and read(path).header.task == header.task:
                return path
    return folder / f"{_file_stem(header)}-{seed}.jsonl"


def _local_handle(handle: EnvHandle, task: Task, seed: int) -> LocalHandle | None:
    """An in-process handle on the same task, for the baselines, or None if there is none.

    A server may have a task of its own under a bundled name, so an episode is played on both and compared.
    """
    if isinstance(handle, LocalHandle):
        return handle
    if not listed_name(str(task).partition("~")[0]) or handle.settings.keys() - held_out(task).keys():
        return None
    local = LocalHandle(task, handle.settings, held_out=True)
    if local.task != handle.task:
        return None
    ours, theirs = local.reset(seed), handle.reset(seed)
    while ours.to_text() == theirs.to_text() and not (ours.done or theirs.done):
        ours, theirs = local.step(local.pass_action()), handle.step(local.pass_action())
    return local if ours.done and ours.to_text() == theirs.to_text() else None


def _with_product_sums(result: Result, handle: LocalHandle, transcripts: Sequence[Path]) -> Result:
    """For a backtest, add the sums by product, so that intervals are bootstrapped as the baselines' are."""
    env: Any = handle.env
    if not hasattr(env, "sim") or env.sim.backtest is None:
        return result
    means: dict[str, Any] = {}
    for transcript in map(read, transcripts):
        handle.reset(transcript.header.seed)
        for step in transcript.steps:
            replay_step(handle, transcript, step)
        for name, sums in env.sim.product_sums().items():
            means[name] = means.get(name, 0.0) + sums[0] / len(transcripts)
    return replace(result, backtest=env.sim.backtest, product_sums=means)


class _Episode(NamedTuple):
    figures: dict[str, float]
    counts: Counter[str]


def _play_episode(
    handle: EnvHandle,
    player: Agent | str,
    writer: TranscriptWriter,
    stop: threading.Event,
    stepped: Callable[[], None],
) -> _Episode | None:
    """Replay what the transcript holds, and play on to the end. Returns None if stopped before that."""
    transcript = writer.transcript
    steps, resumed = transcript.steps, len(transcript.steps)
    obs = handle.reset(transcript.header.seed)
    policy = None if isinstance(player, Agent) else _PolicyPlayer(handle, player)
    conversation = Conversation(transcript.header.instructions, obs)
    try:
        for step in steps:
            if not same_text(obs.to_text(catalog=step.step == 0), step.observation):
                raise divergence_error(transcript, f"step {step.step} shows another observation")
            # A policy may keep state, so it is shown the replayed steps too.
            if policy and not obs.done and not same_action(policy.choose(obs), step.action):
                raise InputError(
                    f"{transcript.path}: policy {player!r} now acts otherwise at step {step.step}"
                )
            obs = replay_step(handle, transcript, step)
            if not policy:
                conversation.record(step, obs)
        if transcript.ending and not obs.done:
            raise divergence_error(transcript, "its result comes before the episode's end")
    except InputError as error:
        raise InputError(f"{error}; {START_AFRESH}") from None
    while not obs.done:
        if stop.is_set():
            return None
        if isinstance(player, Agent):
            step, obs = player.take_turn(handle, conversation)
            conversation.record(step, obs)
        else:
            assert policy is not None
            step, obs = policy.take_turn(steps, obs)
        writer.add(step)
        steps.append(step)
        stepped()
    figures = confirmed_figures(handle, transcript)
    if not transcript.ending:
        writer.add(Ending(figures=figures))
    return _Episode(figures, Counter(resumed_steps=resumed, **_counts(steps)))


class _PolicyPlayer:
    """A built-in policy or the user's function, playing in place of a model."""

    def __init__(self, handle: EnvHandle, name: str) -> None:
        assert isinstance(handle, LocalHandle)
        self._handle, self._name = handle, name
        with user_errors(name):
            self._act = handle.env.player(name)

    def choose(self, obs: Observation) -> dict[str, object]:
        with user_errors(self._name):
            return action_json(self._act(obs))

    def take_turn(self, past: Sequence[Step], obs: Observation) -> Turn:
        action = self.choose(obs)
        with user_errors(self._name):
            return make_turn(past, obs, self._handle.step(action), action=action)


def _counts(steps: Sequence[Step]) -> dict[str, int]:
    attempts = [attempt for step in steps for attempt in step.attempts]
    asked = [step for step in steps if step.attempts]
    kept = [step.step if step.kept_steps is None else step.kept_steps for step in asked]
    return {
        "replies": len(attempts),
        "rejected_replies": sum(attempt.error is not None for attempt in attempts),
        "forced_passes": sum(step.forced_pass for step in steps),
        "shortened_steps": sum(
            step.kept_steps is not None or step.shortened_to is not None for step in steps
        ),
        "earlier_steps": sum(step.step for step in asked),
        "earlier_steps_kept": sum(kept),
        "steps_with_none_kept": sum(step.step > 0 and step.kept_steps == 0 for step in asked),
        "notes_written": sum(step.own_notes is not None for step in steps),
        "sales_looked_up": sum(len(attempt.past_sales) for attempt in attempts),
        "steps_with_notes": sum(bool(step.notes) for step in steps),
        "blocked_notes": sum(step.blocked_notes for step in steps),
        "blocked_replies": sum(attempt.blocked for attempt in attempts),
        "prompt_tokens": sum(attempt.prompt_tokens for attempt in attempts),
        "reply_tokens": sum(attempt.reply_tokens for attempt in attempts),
    }


def _play_all(
    handles: Sequence[EnvHandle],
    player: Agent | str,
    plan: Mapping[Path, Header],
    report: Callable[[int, int], None],
) -> list[_Episode]:
    """Play the episodes on one thread for each handle.

    After a failure, the other threads finish their current step, which is already paid for, and stop.
    """
    waiting: queue.SimpleQueue[Path] = queue.SimpleQueue()
    for path in plan:
        waiting.put(path)
    played: dict[Path, _Episode] = {}
    failures: list[BaseException] = []
    stop, progress_lock = threading.Event(), threading.Lock()
    length, done = handles[0].task.max_steps, 0

    def advance(steps: int = 1) -> None:
        nonlocal done
        with progress_lock:
            done += steps
            if steps:
                report(done, length * len(plan))

    def work(handle: EnvHandle) -> None:
        try:
            while not stop.is_set():
                path = waiting.get_nowait()
                with recording(path, plan[path]) as writer:
                    advance(len(writer.transcript.steps))
                    if episode := _play_episode(handle, player, writer, stop, advance):
                        played[path] = episode
                        advance(length - len(writer.transcript.steps))
        except queue.Empty:
            pass
        except BaseException as error:
            failures.append(error)
            stop.set()

    # Daemons, so that Ctrl+C need not wait for a slow reply.
    threads = [threading.Thread(target=work, args=(handle,), daemon=True) for handle in handles]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        stop.set()
    if failures and isinstance(failures[0], ConnectionError | TimeoutError):
        raise ConnectionError(f"{failures[0]} (the steps so far are saved, and the same run resumes them)")
    if failures:
        raise failures[0]
    return [played[path] for path in plan]


class LiveShop(Protocol):
    """What a family's `connect` offers beyond `Environment`. Both lists grow as the episode goes on."""

    @property
    def edits(self) -> Sequence[object]: ...
    @property
    def notes(self) -> Sequence[str]: ...
    @property
    def journal(self) -> Path | None: ...


class LiveHandle(LocalHandle):
    """A handle on a real shop. It remembers the shop's own failure, to tell it from a policy's."""

    def __init__(self, task: tasks.Task, settings: Mapping[str, object]) -> None:
        self.settings = {"live": True, **settings}
        self.env = tasks.make(task, **self.settings)
        self.task, self.live = self.env.task, cast(LiveShop, self.env)
        self.failure: InputError | None = None

    def step(self, action: Mapping[str, object]) -> Observation:
        try:
            return super().step(action)
        except InputError as error:
            self.failure = error
            raise


def play_live(
    handle: LiveHandle, player: Agent | str, transcripts: str | os.PathLike[str], stepped: Callable[[], None]
) -> tuple[dict[str, float], Path]:
    """Play one episode on a real shop, and return its figures and its transcript's path.

    It has no baselines and cannot be resumed, since either would take steps on the shop again.
    """
    if isinstance(player, str):
        _check_policy(handle, player)
    header = _header_for(handle, handle.task.name, player)
    started = datetime.datetime.now(datetime.UTC)
    path = Path(transcripts, f"{_file_stem(header)}-live-{started:%Y%m%dT%H%M%S%f}.jsonl")
    try:
        with making(path.parent), recording(path, header) as writer:
            episode = _play_episode(handle, player, writer, threading.Event(), stepped)
    except InputError as error:
        raise handle.failure or error from None  # A live shop's failure must not be blamed on the policy.
    assert episode is not None
    return episode.figures, path
