"""From a task's name or path to the environment that plays it."""

import importlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, cast, runtime_checkable

from fashionsim.environment import Environment, TaskInfo
from fashionsim.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from fashionsim.batch import Batch, Seeds

DEFAULT_TASK = "kirana"
BUNDLED = {
    "kirana": "store",
    "fashion": "store",
    "easy": "multichannel",
    "medium_simple": "multichannel",
    "medium_challenge": "multichannel",
    "hard": "multichannel",
    "expert": "multichannel",
    "product_listing_qa": "audit",
    "seo_collection_optimization": "audit",
    "full_store_audit": "audit",
}
"""Each bundled task and its environment."""
NUMERIC = ("store", "multichannel")
"""The environments that have a batch engine."""
_BY_SUFFIX = {".toml": "multichannel", ".csv": "audit"}


@runtime_checkable
class LoadedTask(Protocol):
    """A task already in memory, such as `vary` returns."""

    environment: ClassVar[str]


Task = str | os.PathLike[str] | LoadedTask


class Family(Protocol):
    """What `fashionsim.<environment>.tasks` provides. The last two are for numeric environments."""

    def describe(self, task: Task, **settings: Any) -> TaskInfo: ...
    def make(self, task: Task, **settings: Any) -> Environment[Any, Any]: ...
    def check(self, task: Task) -> list[str]: ...
    def copy(self, task: Task, destination: Path) -> None: ...
    def make_batch(self, tasks: Sequence[Task], options: dict[str, Any], **settings: Any) -> "Batch": ...
    def vary(self, task: Task, seed: int) -> LoadedTask: ...


def environment_of(task: Task) -> str:
    """The name of the environment that plays `task`. A bundled name wins over a path spelled alike."""
    if isinstance(task, LoadedTask):
        return task.environment
    if not isinstance(task, str | os.PathLike):
        raise InputError(f"a task is a name or a path, not {type(task).__name__}")
    if isinstance(task, str) and task in BUNDLED:
        return BUNDLED[task]
    path = Path(task)
    if task == "" or not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on an overlong name)
        raise InputError(
            f"{str(task)!r} is neither a bundled task nor a path that exists"
            f"{did_you_mean(str(task), BUNDLED)}; `fashionsim tasks` lists them"
        )
    if path.is_dir():
        return "store"
    if (path.parent / "store_state.csv").exists() and path.name in _STORE_FILES:
        raise InputError(f"{path} is one file of a store: give its folder, {path.parent}")
    if path.suffix.lower() not in _BY_SUFFIX:
        raise InputError(
            f"{path} is not a task: give a store's folder, a .toml task or a Shopify .csv export"
        )
    return _BY_SUFFIX[path.suffix.lower()]


_STORE_FILES = ("scenario.toml", "store_state.csv", "stock.csv", "market_offers.csv")


def _family(task: Task) -> Family:
    return cast(Family, importlib.import_module(f"fashionsim.{environment_of(task)}.tasks"))


def _numeric_family(task: Task) -> Family:
    if environment_of(task) not in NUMERIC:
        raise InputError(f"{task} is text and records, with no batch engine: use fashionsim.make")
    return _family(task)


def describe(task: Task, **settings: Any) -> TaskInfo:
    return _family(task).describe(task, **settings)


def list_tasks() -> list[TaskInfo]:
    return [describe(name) for name in BUNDLED]


def make(task: Task = DEFAULT_TASK, **settings: Any) -> Environment[Any, Any]:
    """A typed environment that plays one episode at a time. Keywords override the task's settings."""
    return _family(task).make(task, **settings)


def make_batch(
    task: Task | Sequence[Task] = DEFAULT_TASK,
    num_envs: int = 1,
    seed: "Seeds | None" = None,
    *,
    threads: int | None = None,
    autoreset: bool = True,
    copy: bool = True,
    **settings: Any,
) -> "Batch":
    """Many episodes stepped at once. Several tasks of one shape are dealt out over the envs in turn.

    Args:
        task: A name, a path or a result of `vary`; or a list of them.
        num_envs: How many episodes run side by side.
        seed: Env `i` plays seed `seed + i`; or one seed per env. Left out, it is the task's own.
        threads: Left out, every usable core that the batch is large enough to keep busy.
        autoreset: Restart a finished episode within the step, or leave it frozen until `reset`.
        copy: With False, `step` returns buffers that the next step overwrites.
        settings: Override the task's settings, such as `reward="profit"`.
    """
    tasks = list(task) if isinstance(task, Sequence) and not isinstance(task, str) else [task]
    environments = sorted({environment_of(each) for each in tasks})
    if len(environments) != 1:
        raise InputError(f"a batch needs tasks of exactly one environment, not {environments or 'none'}")
    options = {"num_envs": num_envs, "seed": seed, "threads": threads, "autoreset": autoreset, "copy": copy}
    return _numeric_family(tasks[0]).make_batch(tasks, options, **settings)


def vary(task: Task, seed: int) -> LoadedTask:
    """`task` with its costs, demand, lead times and opening stock redrawn."""
    return _numeric_family(task).vary(task, seed)


def check(task: Task) -> list[str]:
    """Warnings about a task that loads. Raises `InputError`, with every problem, if it does not."""
    return _family(task).check(task)


def copy_task(task: Task, destination: str | os.PathLike[str]) -> None:
    """Copy a task's files to a new path, to be edited. Nothing is overwritten."""
    family, path = _family(task), Path(destination)
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path} already exists: choose a new path")
    path.parent.mkdir(parents=True, exist_ok=True)
    family.copy(task, path)
