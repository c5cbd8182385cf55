"""`play`: many episodes at once, beside the built-in policies on the same seeds."""

import contextlib
import datetime
import functools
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

from fashionsim.agent.handles import EnvHandle, LocalHandle, open_handle, plain, source_of
from fashionsim.agent.llm import Agent, Turn, turn
from fashionsim.agent.prompts import instructions_for
from fashionsim.agent.replaying import alike, confirmed_figures, diverged, repeat
from fashionsim.agent.transcript import (
    START_AFRESH,
    Ending,
    Header,
    Recording,
    Step,
    earlier,
    read,
    recording,
)
from fashionsim.core import tasks
from fashionsim.core.environment import MAX_SEED, Observation, checked_seed
from fashionsim.core.errors import InputError
from fashionsim.core.references import user_errors
from fashionsim.core.tasks import Task, held_out
from fashionsim.core.versions import former_names, listed_name
from fashionsim.evaluation.compare import FIRST_SEED, Comparison, compare, leakage_warnings
from fashionsim.evaluation.results import Result
from fashionsim.io.saving import making
from fashionsim.policies.lookup import find_policy, is_offered, is_play, is_policy_file

# -- One episode, from wherever its transcript stops.


class Episode(NamedTuple):
    figures: dict[str, float]
    counts: Counter[str]


def play_episode(
    seat: EnvHandle,
    player: Agent | str,
    recording: Recording,
    stop: threading.Event,
    stepped: Callable[[], None],
) -> Episode | None:
    """None if it was stopped before its end."""
    transcript = recording.so_far
    steps, resumed = transcript.steps, len(transcript.steps)
    obs = seat.reset(transcript.header.seed)
    policy = None if isinstance(player, Agent) else _Policy(seat, player)
    try:
        for step in steps:
            if obs.to_text(catalog=step.step == 0) != step.observation:
                raise diverged(transcript, f"step {step.step} shows another observation")
            # A policy may have a memory, so it sits through the steps too.
            if policy and not obs.done and not alike(policy.choose(obs), step.action):
                raise InputError(
                    f"{transcript.path}: policy {player!r} now acts otherwise at step {step.step}"
                )
            obs = repeat(seat, transcript, step)
        if transcript.ending and not obs.done:
            raise diverged(transcript, "its result comes before the episode's end")
    except InputError as error:
        raise InputError(f"{error}; {START_AFRESH}") from None
    take_turn: Callable[[Sequence[Step], Observation], Turn]
    if isinstance(player, Agent):
        take_turn = functools.partial(player.take_turn, seat, transcript.header.instructions)
    else:
        assert policy is not None
        take_turn = policy.take_turn
    while not obs.done:
        if stop.is_set():
            return None
        step, obs = take_turn(steps, obs)
        recording.add(step)
        steps.append(step)
        stepped()
    figures = confirmed_figures(seat, transcript)
    if not transcript.ending:
        recording.add(Ending(figures=figures))
    return Episode(figures, Counter(resumed_steps=resumed, **_counts(steps)))


class _Policy:
    """A built-in policy or the user's function, in the model's place."""

    def __init__(self, seat: EnvHandle, name: str) -> None:
        assert isinstance(seat, LocalHandle)
        self._seat, self._name = seat, name
        with user_errors(name):
            self._act = seat.env.player(name)

    def choose(self, obs: Observation) -> dict[str, Any]:
        with user_errors(self._name):
            return plain(self._act(obs))

    def take_turn(self, past: Sequence[Step], obs: Observation) -> Turn:
        action = self.choose(obs)
        with user_errors(self._name):
            return turn(past, obs, self._seat.step(action), action=action)


def _counts(steps: Sequence[Step]) -> dict[str, int]:
    attempts = [attempt for step in steps for attempt in step.attempts]
    return {
        "replies": len(attempts),
        "rejected_replies": sum(attempt.error is not None for attempt in attempts),
        "forced_passes": sum(step.forced_pass for step in steps),
        "shortened_steps": sum(step.shortened_to is not None for step in steps),
        "steps_with_notes": sum(bool(step.notes) for step in steps),
        "blocked_notes": sum(step.blocked_notes for step in steps),
        "blocked_replies": sum(attempt.blocked for attempt in attempts),
        "prompt_tokens": sum(attempt.prompt_tokens for attempt in attempts),
        "reply_tokens": sum(attempt.reply_tokens for attempt in attempts),
    }


MAX_EPISODES, MAX_CONCURRENCY = 100_000, 256
BASELINES = ("pass", "heuristic")


@dataclass(frozen=True)
class Report:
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
        seats = [
            stack.enter_context(contextlib.closing(open_handle(task, settings, env_url, held_out=True)))
            for _ in range(min(concurrency, episodes) if isinstance(player, Agent) else 1)
        ]
        # Everything that can be refused is, before the first paid reply.
        warnings = check_policy(seats[0], player) if isinstance(player, str) else ()
        plan = _plan(Path(transcripts), header_for(seats[0], task, player), seeds)
        others = [policy for policy in baselines if policy != name]
        results: list[Result] = []
        here = _seat_here(seats[0], task, seeds[0]) if others or not env_url else None
        if others and here:
            results += compare(task, others, episodes, seed, **seats[0].settings).results.values()
        stack.enter_context(making(Path(transcripts)))
        start = time.perf_counter()
        played = _play_all(seats, player, plan, lambda *done: progress(name, *done) if progress else None)
    seconds, counts = time.perf_counter() - start, Counter[str]()
    for episode in played:
        counts.update(episode.counts)
    result = Result.from_episodes(seats[0].task.name, name, seeds, [each.figures for each in played], seconds)
    if here:
        result = _by_product(result, here, list(plan))
    result = replace(result, warnings=warnings)
    return Report(result, Comparison([*results, result]), dict(counts), list(plan))


def _seeds(episodes: int, first: int) -> range:
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {episodes}")
    if first + episodes - 1 > MAX_SEED:
        raise InputError(f"seed {first} is too large for {episodes:,} episodes: the last may be {MAX_SEED}")
    return range(first, first + episodes)


def check_policy(seat: EnvHandle, policy: str) -> tuple[str, ...]:
    """Refuse a wrong policy before a transcript is named after it, and give a right one's warnings."""
    assert isinstance(seat, LocalHandle)
    sim = getattr(seat.env, "sim", None)
    if sim is not None and is_policy_file(policy):
        return leakage_warnings(policy, sim.policy(policy), [sim.replay])
    if sim is not None and is_play(policy):
        trial = sim.clone()
        trial.begin(0)
        trial.policy(policy)(trial)  # only a task can say whether it has the play's products and ends
    elif not is_offered(policy, seat.task.policies):
        find_policy(policy, dict.fromkeys(seat.task.policies))
    return ()


def header_for(seat: EnvHandle, task: Task, player: Agent | str) -> Header:
    return Header(
        task=seat.task.name,
        task_version=seat.task.version,
        seed=0,
        settings=json.loads(json.dumps(seat.settings, default=str)),
        player=player.model if isinstance(player, Agent) else player,
        player_settings=player.settings if isinstance(player, Agent) else {},
        instructions=instructions_for(seat.pass_action()),
        source=source_of(task),
    )


def stem_of(header: Header) -> str:
    return "-".join(
        re.sub(r"[^\w.-]+", "_", part[-30:]).lstrip(".-") for part in (header.task, header.player)
    )


def _plan(folder: Path, header: Header, seeds: range) -> dict[Path, Header]:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file: transcripts go to a folder, with a file for each episode")
    plan = {_path_for(folder, header, seed): header.model_copy(update={"seed": seed}) for seed in seeds}
    for path, wanted in plan.items():
        earlier(path, wanted)
    return plan


def _path_for(folder: Path, header: Header, seed: int) -> Path:
    """A transcript that was begun under a former name of the task is resumed where it lies."""
    for name in former_names(header.task, header.task_version):
        path = folder / f"{stem_of(header.model_copy(update={'task': name}))}-{seed}.jsonl"
        with contextlib.suppress(InputError):
            if path.exists() and read(path).header.task == header.task:
                return path
    return folder / f"{stem_of(header)}-{seed}.jsonl"


def _seat_here(seat: EnvHandle, task: Task, seed: int) -> LocalHandle | None:
    """One in process for the same task. A server may have a task of its own under a bundled name."""
    if isinstance(seat, LocalHandle):
        return seat
    if not listed_name(str(task).partition("~")[0]) or seat.settings.keys() - held_out(task).keys():
        return None
    twin = LocalHandle(task, seat.settings, held_out=True)
    if twin.task != seat.task:
        return None
    ours, theirs = twin.reset(seed), seat.reset(seed)
    while ours.to_text() == theirs.to_text() and not (ours.done or theirs.done):
        ours, theirs = twin.step(twin.pass_action()), seat.step(twin.pass_action())
    return twin if ours.done and ours.to_text() == theirs.to_text() else None


def _by_product(result: Result, seat: LocalHandle, transcripts: Sequence[Path]) -> Result:
    """Where every episode meets the same sales, intervals come from the products, as the baselines' do."""
    env: Any = seat.env
    if not hasattr(env, "sim") or env.sim.replay is None:
        return result
    means: dict[str, Any] = {}
    for transcript in map(read, transcripts):
        seat.reset(transcript.header.seed)
        for step in transcript.steps:
            repeat(seat, transcript, step)
        for name, sums in env.sim.product_sums().items():
            means[name] = means.get(name, 0.0) + sums[0] / len(transcripts)
    return replace(result, replay=env.sim.replay, product_sums=means)


def _play_all(
    seats: Sequence[EnvHandle],
    player: Agent | str,
    plan: Mapping[Path, Header],
    report: Callable[[int, int], None],
) -> list[Episode]:
    """A thread for each seat. After a failure the others finish their step, which is paid for, and stop."""
    waiting: queue.SimpleQueue[Path] = queue.SimpleQueue()
    for path in plan:
        waiting.put(path)
    played: dict[Path, Episode] = {}
    failures: list[BaseException] = []
    stop, counting = threading.Event(), threading.Lock()
    length, done = seats[0].task.max_steps, 0

    def advance(steps: int = 1) -> None:
        nonlocal done
        with counting:
            done += steps
            if steps:
                report(done, length * len(plan))

    def work(seat: EnvHandle) -> None:
        try:
            while not stop.is_set():
                path = waiting.get_nowait()
                with recording(path, plan[path]) as opened:
                    advance(len(opened.so_far.steps))
                    if episode := play_episode(seat, player, opened, stop, advance):
                        played[path] = episode
                        advance(length - len(opened.so_far.steps))
        except queue.Empty:
            pass
        except BaseException as error:
            failures.append(error)
            stop.set()

    # Daemons, so that Ctrl+C need not wait for a slow reply.
    threads = [threading.Thread(target=work, args=(seat,), daemon=True) for seat in seats]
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


# -- One episode on a real business. It has no baselines, and no resuming, which takes steps again.


class Live(Protocol):
    """What a family's `connect` gives, besides an environment. Both lists grow as the episode goes on."""

    @property
    def edits(self) -> Sequence[object]: ...
    @property
    def notes(self) -> Sequence[str]: ...
    @property
    def journal(self) -> Path | None: ...


class LiveHandle(LocalHandle):
    def __init__(self, task: tasks.Task, settings: Mapping[str, Any]) -> None:
        self.settings = {"live": True, **settings}
        self.env = tasks.make(task, **self.settings)
        self.task, self.live = self.env.task, cast(Live, self.env)
        self.failure: InputError | None = None

    def step(self, action: Mapping[str, Any]) -> Observation:
        try:
            return super().step(action)
        except InputError as error:
            self.failure = error
            raise


def play_live(
    seat: LiveHandle, player: Agent | str, transcripts: str | os.PathLike[str], stepped: Callable[[], None]
) -> tuple[dict[str, float], Path]:
    """The episode's figures, and its transcript."""
    if isinstance(player, str):
        check_policy(seat, player)
    header = header_for(seat, seat.task.name, player)
    started = datetime.datetime.now(datetime.UTC)
    path = Path(transcripts, f"{stem_of(header)}-live-{started:%Y%m%dT%H%M%S%f}.jsonl")
    try:
        with making(path.parent), recording(path, header) as opened:
            episode = play_episode(seat, player, opened, threading.Event(), stepped)
    except InputError as error:
        raise seat.failure or error from None  # the business's failure is not the policy's
    assert episode is not None
    return episode.figures, path
