"""The task registry: from a task's name or path to the environment that plays it."""

import datetime
import inspect
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypedDict, cast, runtime_checkable

from fashionsim.core import engines, versions
from fashionsim.core.engines import Claim, Engine
from fashionsim.core.environment import Environment, TaskInfo
from fashionsim.core.errors import InputError, did_you_mean
from fashionsim.core.references import is_reference, load_reference
from fashionsim.core.validation import checked_flag
from fashionsim.core.variation import checked_strength, variation_in
from fashionsim.core.versions import BundledName
from fashionsim.io.saving import making
from fashionsim.io.transactions import (
    recover,
    require_unused,
)

if TYPE_CHECKING:
    from fashionsim.batch.batch import Batch
    from fashionsim.batch.core import Seeds

DEFAULT_TASK: str = BundledName("kirana")
BUNDLED: dict[str, str] = {
    BundledName(task): engine.name for engine in engines.built_in() for task in engine.bundled
}
"""Each bundled task and its environment."""
NUMERIC = tuple(engine.name for engine in engines.built_in() if engine.numeric)
"""The bundled environments that have a batch engine."""
_MAX_NAME_CHARS = 255
"""The usual limit of a file's name. It also bounds how many times one name can vary a shop."""


@runtime_checkable
class LoadedTask(Protocol):
    """A task already in memory, such as `vary` returns."""

    @property
    def environment(self) -> str: ...


Task = str | os.PathLike[str] | LoadedTask | Engine | type[Environment]
"""A name, a path, a task in memory; or an engine or an environment's class, or its `module:attribute`.

A name or a path may end as `fashion~3` does, for what `vary` gives. `fashion~0..31` is a set of such tasks.
"""


class DataSplits(NamedTuple):
    """A task's training, validation and test splits. Where all three are one task, their seeds differ."""

    train: Task
    validation: Task
    test: Task | None
    settings: Mapping[str, Any] = MappingProxyType({})
    dates: tuple[datetime.date, ...] = ()
    """The first and last dates of the real sales in the training and validation splits."""
    start: str | None = None
    """The policy that training starts from by default."""


class BatchOptions(TypedDict):
    """The arguments of `make_batch` that configure the batch and not its tasks."""

    num_envs: int
    seed: "Seeds | None"
    threads: int | None
    autoreset: bool
    copy: bool


class Family(Protocol):
    """The functions with which an engine loads its tasks, usually those of its `tasks` module.

    Every engine has `describe` and `make`, and a numeric one has `make_batch`. The others are optional.
    """

    def describe(self, task: object, **settings: object) -> TaskInfo: ...
    def make(self, task: object, **settings: object) -> Environment: ...
    def make_batch(self, tasks: Sequence[object], options: BatchOptions, **settings: object) -> "Batch": ...
    def check(self, task: object) -> list[str]: ...
    def copy(self, task: object, destination: Path) -> None: ...

    def vary(self, task: object, seed: int, strength: float = 1.0) -> LoadedTask:
        """Another shop of the same shape. An engine may leave out the `strength` parameter."""

    def connect(self, task: object, **settings: object) -> Environment:
        """The task on a real business, which it changes only if `apply` is true."""

    def files(self, task: object) -> list[Path]:
        """The files that the task is read from, and those that would clash with them if written."""

    def held_out(self, task: object) -> dict[str, Any]:
        """The settings for evaluation, where they differ from those for training."""

    def data_splits(self, task: object, all_dates: bool, **settings: object) -> DataSplits:
        """The data splits of a task for which different seeds do not keep the test out of training."""


def resolve(task: Task) -> tuple[Engine, Any]:
    """The engine that plays `task`, and the task as its family takes it.

    A name that `fashionsim tasks` lists is refused if a task of the user's has it as its path. A path wins
    over any other spelling of that name.
    """
    base, variations = _split_variations(task)
    engine, own = _resolve_plain(base)
    for seed, strength in variations:
        own = _vary(engine, own, seed, strength)
    return engine, own


def _base_of(task: object) -> str | Path | None:
    """What comes before the last `~` of a varied shop's name. A path that exists is no such name."""
    if not isinstance(task, str | os.PathLike) or "~" not in Path(task).name:
        return None
    if len(Path(task).name) > _MAX_NAME_CHARS:
        return None
    name = os.fspath(task)
    kind: type[str] | type[Path] = type(task) if isinstance(task, str) else Path
    stem = name
    while stem and not _is_named(kind(stem)):
        stem = stem.rpartition("~")[0]
    return None if stem in ("", name) else kind(name.rpartition("~")[0])


def _is_named(task: str | Path) -> bool:
    if isinstance(task, str) and (is_reference(task) or versions.listed_name(task)):
        return True
    return os.path.exists(task)  # noqa: PTH110 (Path.exists raises on an overlong name)


def _split_variations(task: Task) -> tuple[Task, list[tuple[int, float]]]:
    """The task that a name starts from, and the seed and strength of each `~` after it."""
    variations = []
    while (base := _base_of(task)) is not None:
        name = os.fspath(cast(str, task))
        variation = variation_in(name)
        variations.append((variation.seed(name), variation.strength))
        task = base
    return task, variations[::-1]


def _resolve_plain(task: Task) -> tuple[Engine, Any]:
    if isinstance(task, Engine | type):
        return _with_default(engines.as_engine(task))
    if isinstance(task, LoadedTask):
        if engine := engines.named(task.environment):
            return engine, task
        raise InputError(f"no engine called {task.environment!r} is registered")
    if not isinstance(task, str | os.PathLike):
        raise InputError(f"a task is a name or a path, not {type(task).__name__}")
    if isinstance(task, str) and (engine := engines.find(lambda engine: task in engine.bundled)):
        _refuse_clash(task, engine)
        return engine, BundledName(task)
    if task != "" and os.path.exists(task):  # noqa: PTH110 (Path.exists raises on an overlong name)
        return _engine_for_path(Path(task)), task
    if isinstance(task, str) and (listed := versions.listed_name(task)):
        return _resolve_plain(listed)
    if isinstance(task, str) and is_reference(task):
        return _with_default(engines.as_engine(load_reference(task, "task"), task.rpartition(":")[2]))
    versions.refuse_unknown_version(str(task))
    raise InputError(
        f"{str(task)!r} is neither a bundled task nor a path that exists"
        f"{did_you_mean(str(task), task_names())}; `fashionsim tasks` lists them"
    )


def _refuse_clash(name: str, engine: Engine) -> None:
    """Either guess could play, or order for, the wrong shop without a word."""
    if isinstance(name, BundledName) or not Path(name).exists():
        return
    if engines.find(lambda other: other.claim(Path(name)) is Claim.SURELY):
        versioned = versions.versioned_name(name, engine.bundled[name])
        bundled = f"{versioned} for the bundled one" if versioned != name else "rename it"
        raise InputError(
            f"{name} is both a bundled task and a task of yours here: write ./{name} for yours, or {bundled}"
        )


def _with_default(engine: Engine) -> tuple[Engine, str]:
    if not engine.bundled:
        raise InputError(f"the {engine.name} engine has no task of its own: give a path")
    return engine, BundledName(next(iter(engine.bundled)))


def _engine_for_path(path: Path) -> Engine:
    recover(path)
    for engine in engines.known():
        if path.name in engine.file_names and engine.claim(path.parent) is Claim.SURELY:
            raise InputError(f"{path} is one file of a {engine.name}: give its folder, {path.parent}")
    for sure in (Claim.SURELY, Claim.PERHAPS):
        if found := engines.find(lambda engine: engine.claim(path) is sure):  # noqa: B023 (called at once)
            return found
    *most, last = (engine.takes for engine in engines.known() if engine.takes)
    raise InputError(f"{path} is not a task: give {', '.join(most)} or {last}")


def environment_of(task: Task) -> str:
    """The name of the engine that plays `task`."""
    return _engine_of(task).name


def is_numeric(task: Task) -> bool:
    """Whether the task's engine has batches, as every bundled one but the audit does."""
    return _engine_of(task).numeric


def _engine_of(task: Task) -> Engine:
    """The engine of a task, found without varying it."""
    return _resolve_plain(_split_variations(task)[0])[0]


def engine_task(task: Task) -> Any:
    """The task as an engine's own code takes it: a listed name, a path, or a varied shop in memory."""
    if _base_of(task) is not None or (isinstance(task, str) and task in BUNDLED):
        return resolve(task)[1]
    if isinstance(task, str) and not os.path.exists(task):  # noqa: PTH110 (Path.exists raises on an overlong name)
        if listed := versions.listed_name(task):
            return listed
        versions.refuse_unknown_version(task)
    return task


def is_several(task: object) -> bool:
    """Whether it is a list or a set of tasks, even of one."""
    if isinstance(task, Sequence) and not isinstance(task, str):
        return True
    return _base_of(task) is not None and variation_in(os.fspath(cast(str, task))).last is not None


def members(task: Any) -> list[Any]:
    """Expand a task, a list of tasks or a set such as `fashion~0..31` into a list of single tasks."""
    found = []
    for each in task if isinstance(task, Sequence) and not isinstance(task, str) else [task]:
        base = _base_of(each)
        if base is None or not is_several(each):
            found.append(each)
        else:
            (engine, own), variation = resolve(base), variation_in(os.fspath(each))
            found += [_vary(engine, own, seed, variation.strength) for seed in variation.seeds]
    return found


def _open(task: Task, *, numeric: bool = False) -> tuple[Family, object]:
    engine, own = resolve(task)
    if numeric and not engine.numeric:
        raise InputError(f"{task} is text and records, with no batch engine: use fashionsim.make")
    return cast(Family, engine.part("family")), own


def task_names() -> list[str]:
    """The bundled tasks, and those of engines that other packages have installed."""
    return [BundledName(task) for engine in engines.installed() for task in engine.bundled]


def describe(task: Task, **settings: object) -> TaskInfo:
    """A task's name, description, length and built-in policies. Keywords override its settings."""
    family, own = _open(task)
    return family.describe(own, **settings)


def list_tasks() -> list[TaskInfo]:
    """Describe every bundled task, and those of installed engines."""
    return [describe(name) for name in task_names()]


def held_out(task: Task) -> dict[str, Any]:
    """The settings under which `compare` plays a task, unless it is told otherwise."""
    family, own = _open(task)
    return family.held_out(own) if hasattr(family, "held_out") else {}


def is_recorded(task: Task) -> bool:
    """Whether the task replays recorded sales, and so holds some dates out."""
    return hasattr(_engine_of(task).part("family"), "held_out")


def data_splits(task: Task | DataSplits, all_dates: bool, **settings: object) -> DataSplits:
    """The task's data splits. With `all_dates`, a history has no test split."""
    if isinstance(task, DataSplits):
        return task._replace(settings={**settings, **task.settings})
    family, own = _open(task, numeric=True)
    if hasattr(family, "data_splits"):
        return family.data_splits(own, all_dates, **settings)
    return DataSplits(task, task, task, settings)


def files_of(task: Task) -> list[Path]:
    """The task's files, which no output may overwrite. A varied shop has those that it is made from."""
    if (base := _base_of(task)) is not None:
        return [*files_of(base), *([] if base in BUNDLED else [Path(base)])]
    family, own = _open(task)
    return family.files(own) if hasattr(family, "files") else []


def make(task: Task = DEFAULT_TASK, **settings: object) -> Environment:
    """A typed environment that plays one episode at a time. Keywords override the task's settings.

    With `live=True`, it plays on a real shop, as a dry run unless `apply=True`.
    """
    family, own = _open(task)
    if not checked_flag("live", settings.pop("live", False)):
        return family.make(own, **settings)
    if not hasattr(family, "connect"):
        raise InputError(f"the {environment_of(task)} engine is only a simulation: it cannot be played live")
    return family.connect(own, **settings)


def simulate(task: Task, **settings: object) -> Environment:
    """`make`, but never on a live shop: for code that plays many episodes or reads settings from a file."""
    if settings.get("live"):
        raise InputError("an episode on a live shop cannot be trained on, compared, resumed or replayed")
    return make(task, **settings)


def make_batch(
    task: Task | Sequence[Task] = DEFAULT_TASK,
    num_envs: int = 1,
    seed: "Seeds | None" = None,
    *,
    threads: int | None = None,
    autoreset: bool = True,
    copy: bool = True,
    **settings: object,
) -> "Batch":
    """Many episodes stepped at once. Several tasks of one shape are assigned to the envs in turn.

    Args:
        task: A name, a path or a result of `vary`; or a list of them, or a set such as `fashion~0..31`.
        num_envs: How many episodes run side by side.
        seed: Env `i` plays seed `seed + i`; or one seed per env. Left out, it is the task's own.
        threads: Left out, every usable core that the batch is large enough to keep busy.
        autoreset: Restart a finished episode within the step, or leave it frozen until `reset`.
        copy: With False, `step` returns buffers that the next step overwrites.
        settings: Override the task's settings, such as `reward="profit"`.
    """
    tasks = members(task)
    environments = sorted({environment_of(each) for each in tasks})
    if len(environments) != 1:
        raise InputError(f"a batch needs tasks of exactly one environment, not {environments or 'none'}")
    options = BatchOptions(num_envs=num_envs, seed=seed, threads=threads, autoreset=autoreset, copy=copy)
    family = _open(_split_variations(tasks[0])[0], numeric=True)[0]
    return family.make_batch([resolve(each)[1] for each in tasks], options, **settings)


def vary(task: Task, seed: int, strength: float = 1.0) -> LoadedTask:
    """`task` with its costs, demand, lead times and opening stock redrawn. Its name is `TASK~SEED`.

    `strength`, from 0 to 4, scales how far they move, and shows in the name, as in `fashion~3@0.5`.
    """
    return _vary(*resolve(task), seed, checked_strength(strength))


def _vary(engine: Engine, own: object, seed: int, strength: float) -> LoadedTask:
    family = cast(Family, engine.part("family"))
    if not hasattr(family, "vary"):
        raise InputError(f"the {engine.name} engine cannot vary its tasks")
    if strength == 1:
        return family.vary(own, seed)
    if "strength" not in inspect.signature(family.vary).parameters:
        raise InputError(f"the {engine.name} engine varies its tasks at one strength: leave that out")
    return family.vary(own, seed, strength=strength)


def check(task: Task) -> list[str]:
    """Warnings about a task that loads. Raises `InputError`, with every problem, if it does not."""
    family, own = _open(task)
    if hasattr(family, "check"):
        return family.check(own)
    family.describe(own)
    return []


def copy_task(task: Task, destination: str | os.PathLike[str]) -> None:
    """Copy a task's files to a new path, or write a varied shop's, to be edited. Nothing is overwritten."""
    (family, own), path = _open(task), Path(destination)
    if not hasattr(family, "copy"):
        raise InputError(f"a task of the {environment_of(task)} engine has no files to copy")
    require_unused(path)
    with making(path.parent):
        family.copy(own, path)
