from typing import Annotated

import typer

from fashionsim.cli.console import show_json, show_table


def tasks(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """List the bundled tasks and their built-in policies."""
    from fashionsim.tasks import list_tasks

    found = list_tasks()
    if as_json:
        show_json([task.model_dump(mode="json") for task in found])
        return
    rows = [
        (task.name, task.environment, task.version, str(task.max_steps), task.description) for task in found
    ]
    show_table(("task", "environment", "version", "steps", "description"), rows, "<<<>")
    players: dict[tuple[str, ...], list[str]] = {}
    for task in found:
        players.setdefault(task.policies, []).append(task.name)
    print()
    show_table(("policies", "for"), [(", ".join(key), ", ".join(names)) for key, names in players.items()])
