"""The audit's family of tasks, as `fashionsim.core.tasks` expects it."""

from pathlib import Path
from typing import Any

from fashionsim.audit.environment import AuditEnvironment
from fashionsim.audit.exports import load_exports
from fashionsim.audit.faults import Paths, load_task, resolve, task_info
from fashionsim.core.environment import TaskInfo
from fashionsim.core.errors import InputError
from fashionsim.core.tasks import Task
from fashionsim.io.saving import copy_file

_LIVE_SETTINGS = ("apply", "allow", "ignore", "journal")


def describe(task: Task, **settings: Paths | None) -> TaskInfo:
    name, rules_name, _ = resolve(task, _catalog(settings))
    return task_info(name, rules_name)


def make(task: Task, **settings: Paths | None) -> AuditEnvironment:
    return AuditEnvironment(task, _catalog(settings))


def connect(task: Task, **settings: Any) -> AuditEnvironment:
    from fashionsim.audit.live.environment import LiveEnvironment  # Its HTTP client is an extra.

    if unknown := sorted(settings.keys() - set(_LIVE_SETTINGS)):
        raise InputError(
            *(f"a live shop has no setting {name!r}: it has {', '.join(_LIVE_SETTINGS)}" for name in unknown)
        )
    return LiveEnvironment(str(task), **settings)


def check(task: Task) -> list[str]:
    load_task(task, None)
    catalog = load_exports(resolve(task, None)[2])
    if any(product.product_type or product.vendor for product in catalog.products):
        return []
    return ["no product has a Type or a Vendor, so episodes will have no collections or metafields"]


def copy(task: Task, destination: Path) -> None:
    if destination.suffix.lower() != ".csv" or destination.is_dir():
        raise InputError(
            f"{destination}: an audit task is a Shopify export, so give a path that ends in .csv"
        )
    copy_file(resolve(task, None)[2][0], destination)


def _catalog(settings: dict[str, Paths | None]) -> Paths | None:
    if unknown := sorted(settings.keys() - {"catalog"}):
        raise InputError(
            *(f"an audit task has no setting {name!r}: its only one is catalog" for name in unknown)
        )
    return settings.get("catalog")
