import os
from pathlib import Path
from typing import Annotated

import typer

from fashionsim.cli import options
from fashionsim.cli.console import say, show, show_json
from fashionsim.tasks import BUNDLED


def compare(
    task: options.Task = "kirana",
    policies: Annotated[
        list[str] | None,
        typer.Option(
            "--policies",
            "--policy",
            metavar="A,B",
            help="Built-in names or module:function.  [default: pass,heuristic,planner]",
        ),
    ] = None,
    episodes: options.Episodes = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    reward: options.Reward = None,
    catalog: options.Catalog = None,
    ray: options.Ray = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page of plots.")] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row per policy and episode.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Play several policies on the same seeds, and say how they differ."""
    from fashionsim.evaluation.summary import comparison_text
    from fashionsim.reports import check_outputs

    if report or csv:
        check_outputs(report, csv, inputs=[task, *_store_files(task), *(catalog or ())])
    names = policies and [name.strip() for given in policies for name in given.split(",") if name.strip()]
    table = options.play(
        task,
        names,
        episodes=episodes,
        seed=seed,
        threads=threads,
        reward=reward,
        catalog=catalog,
        ray=ray,
        trace=report is not None,
    )
    if as_json:
        show_json(table.to_json())
    else:
        show(comparison_text(table))
    for path, write in ((csv, table.to_csv), (report, table.to_html)):
        if path is not None:
            write(path)
            say(f"Wrote {path}")


def _store_files(task: str) -> list[Path]:
    """The files that a store is read from, and those that would clash with them if written."""
    if not os.path.isdir(task) or task in BUNDLED:  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        return []
    from fashionsim.store.files import SETTINGS_FILE, TABLES, list_folder, table_files
    from fashionsim.store.loader import load_scenario

    entries = list_folder(Path(task))
    names = [entries.get(SETTINGS_FILE, SETTINGS_FILE)]
    for stem in TABLES.values():
        names += [f"{stem}.csv", *table_files(stem, entries)]
    replay = load_scenario(task).replay
    return [Path(task, name) for name in names] + ([replay.source] if replay and replay.source else [])
