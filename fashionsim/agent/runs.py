"""`play`: many episodes at once, beside the built-in policies on the same seeds."""

import contextlib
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
from typing import Any

from fashionsim.agent.episodes import Episode, play_episode
from fashionsim.agent.prompts import instructions_for
from fashionsim.agent.replaying import repeat
from fashionsim.agent.seats import LocalSeat, Seat, source_of, take_seat
from fashionsim.agent.transcript import Header, earlier, read, recording
from fashionsim.agent.turns import Agent
from fashionsim.environment import MAX_SEED, checked_seed
from fashionsim.errors import InputError
from fashionsim.evaluation import FIRST_SEED, Comparison, Result, compare
from fashionsim.evaluation.hindsight import hindsight
from fashionsim.plugins import find_policy, is_offered, is_play, is_policy_file
from fashionsim.saving import making
from fashionsim.tasks import Task, held_out
from fashionsim.versions import former_names, listed_name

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
            stack.enter_context(contextlib.closing(take_seat(task, settings, env_url, held_out=True)))
            for _ in range(min(concurrency, episodes) if isinstance(player, Agent) else 1)
        ]
        # Everything that can be refused is, before the first paid reply.
        warnings = vet(seats[0], player) if isinstance(player, str) else ()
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


def vet(seat: Seat, policy: str) -> tuple[str, ...]:
    """Refuse a wrong policy before a transcript is named after it, and give a right one's warnings."""
    assert isinstance(seat, LocalSeat)
    sim = getattr(seat.env, "sim", None)
    if sim is not None and is_policy_file(policy):
        return hindsight(policy, sim.policy(policy), [sim.replay])
    if sim is not None and is_play(policy):
        trial = sim.clone()
        trial.begin(0)
        trial.policy(policy)(trial)  # only a task can say whether it has the play's products and ends
    elif not is_offered(policy, seat.task.policies):
        find_policy(policy, dict.fromkeys(seat.task.policies))
    return ()


def header_for(seat: Seat, task: Task, player: Agent | str) -> Header:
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


def _seat_here(seat: Seat, task: Task, seed: int) -> LocalSeat | None:
    """One in process for the same task. A server may have a task of its own under a bundled name."""
    if isinstance(seat, LocalSeat):
        return seat
    if not listed_name(str(task).partition("~")[0]) or seat.settings.keys() - held_out(task).keys():
        return None
    twin = LocalSeat(task, seat.settings, held_out=True)
    if twin.task != seat.task:
        return None
    ours, theirs = twin.reset(seed), seat.reset(seed)
    while ours.to_text() == theirs.to_text() and not (ours.done or theirs.done):
        ours, theirs = twin.step(twin.pass_action()), seat.step(twin.pass_action())
    return twin if ours.done and ours.to_text() == theirs.to_text() else None


def _by_product(result: Result, seat: LocalSeat, transcripts: Sequence[Path]) -> Result:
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
    seats: Sequence[Seat],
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

    def work(seat: Seat) -> None:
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
