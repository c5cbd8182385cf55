"""From a task's name and the user's exports to a pool of faults, built once for each catalog."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path

import fashionsim.data
from fashionsim.audit.briefing import TASKS
from fashionsim.audit.exports import FilePath, load_exports
from fashionsim.audit.pool import Pool
from fashionsim.audit.records import shared_handles
from fashionsim.environment import TaskInfo
from fashionsim.errors import InputError, did_you_mean
from fashionsim.tables import quoted
from fashionsim.tasks import BUNDLED, Task, as_family_takes
from fashionsim.versions import bare_name

BUNDLED_CATALOG = Path(fashionsim.data.__file__).parent / "audit" / "products.csv"
MAX_PRODUCTS = 2_500
"""With more, paging through the list would take too many of an episode's steps."""

Paths = FilePath | Iterable[FilePath]


def task_info(name: str, rules_name: str) -> TaskInfo:
    terms = TASKS[rules_name]
    return TaskInfo(
        name=name,
        environment="audit",
        description=terms.description,
        horizon=terms.steps,
        max_steps=terms.steps,
        policies=("pass", "random", "heuristic"),
    )


def resolve(task: Task, catalog: Paths | None) -> tuple[str, str, tuple[str, ...]]:
    """The task's own name, the bundled task whose rules it follows, and its exports."""
    if isinstance(task, str) and bare_name(task) in TASKS:
        task = as_family_takes(task)
    if isinstance(task, str) and task in TASKS:
        return task, task, _paths(BUNDLED_CATALOG if catalog is None else catalog)
    if not isinstance(task, str | os.PathLike) or task in BUNDLED or not os.path.exists(task):  # noqa: PTH110
        raise InputError(f"{str(task)!r} is not an audit task or an export{did_you_mean(str(task), TASKS)}")
    if catalog is not None:
        raise InputError(f"{task} is a catalog already: with catalog=, name one of {', '.join(TASKS)}")
    return Path(task).stem, "full_store_audit", _paths(task)


def load_task(task: Task, catalog: Paths | None) -> tuple[TaskInfo, str, Pool]:
    name, rules_name, paths = resolve(task, catalog)
    terms, pool = TASKS[rules_name], _pool(paths, tuple(map(_version, paths)))
    if (room := pool.capacity(terms.categories)) < terms.issues:
        raise InputError(
            f"{', '.join(paths)}: too few products for {rules_name}, "
            f"with room for {room} of its {terms.issues} issues"
        )
    return task_info(name, rules_name), rules_name, pool


def _paths(catalog: Paths) -> tuple[str, ...]:
    listed = list(catalog) if isinstance(catalog, Iterable) and not isinstance(catalog, str) else [catalog]
    paths = tuple(os.fspath(path) for path in listed if isinstance(path, str | os.PathLike))
    if len(paths) != len(listed):
        raise InputError("catalog must be the path of a Shopify export, or a list of such paths")
    return paths


def _version(path: str) -> tuple[int, ...]:
    """Changes when the file does. One that cannot be read is left for the loader to explain."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return ()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


@functools.lru_cache(maxsize=8)
def _pool(paths: tuple[str, ...], versions: tuple[tuple[int, ...], ...]) -> Pool:
    products = load_exports(paths).products
    if len(products) > MAX_PRODUCTS:
        raise InputError(
            f"{', '.join(paths)}: {len(products):,} products is past an episode's limit of {MAX_PRODUCTS:,}; "
            "`fashionsim audit` has no such limit"
        )
    # Commands name a product by its handle.
    if shared := [
        f"{product.file}, row {product.row}, column Handle: {quoted(product.handle)} is already the product"
        f" at {first.file}, row {first.row}"
        for product, first in shared_handles(products)
    ]:
        raise InputError(*shared)
    return Pool(products)
