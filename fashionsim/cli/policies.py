"""The commands that play policies: `run`, `compare`, `probe` and `train`."""

from pathlib import Path
from typing import Annotated

import typer

from fashionsim.cli import options
from fashionsim.cli.options import INTERRUPTED, progress_bar, say, show, show_json
from fashionsim.core.errors import InputError
from fashionsim.core.tasks import DEFAULT_TASK, files_of
from fashionsim.policies.lookup import POLICY_SUFFIX, is_policy_file
from fashionsim.reports.output import check_outputs


def run(
    tasks: options.Tasks = None,
    policy: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="A built-in policy, a policy file (.json), module:function or file.py:function.",
        ),
    ] = "heuristic",
    episodes: options.Episodes = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    reward: options.Reward = None,
    catalog: options.Catalog = None,
    split: options.Split = None,
    ray: options.Ray = None,
    as_json: options.Json = False,
) -> None:
    """Play one policy, and print its profit, return and speed."""
    from fashionsim.evaluation.summary import result_text

    table = options.play(
        options.one_or_all(tasks),
        [policy],
        episodes=episodes,
        seed=seed,
        threads=threads,
        reward=reward,
        catalog=catalog,
        split=split,
        ray=ray,
    )
    result = table.results[policy]
    if as_json:
        show_json(result.to_json())
    else:
        show(result_text(result))
    for warning in result.warnings:
        say(warning)


def compare(
    tasks: options.Tasks = None,
    policies: Annotated[
        list[str] | None,
        typer.Option(
            "--policies",
            "--policy",
            metavar="A,B",
            help="Built-in names, policy files (.json) or module:function.  [default: pass,heuristic,"
            "planner; for a history, its current rule, the best cover:N, heuristic and learned]",
        ),
    ] = None,
    groups: Annotated[
        list[str] | None,
        typer.Option(
            "--group",
            metavar="NAME=A,B",
            help="Training runs of one method as one entry, such as mine=run*.json; may repeat.",
        ),
    ] = None,
    episodes: options.Episodes = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    reward: options.Reward = None,
    catalog: options.Catalog = None,
    split: options.Split = None,
    ray: options.Ray = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page of plots.")] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row per policy and episode.")
    ] = None,
    products_csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For a history: write a row per policy and product.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Play several policies on the same seeds, and say how they differ."""
    from fashionsim.evaluation.results import NO_PRODUCTS
    from fashionsim.evaluation.runners import open_runner
    from fashionsim.evaluation.summary import comparison_text, warnings_of

    task, names = options.one_or_all(tasks), policies and options.split_policies(policies)
    grouped = [options.split_group(group) for group in groups or ()]
    if report or csv or products_csv:
        inputs: list[str | Path] = [
            *(str(path) for each in tasks or [DEFAULT_TASK] for path in (each, *files_of(each))),
            *(catalog or ()),
            *options.policy_files(*names or (), *(run for _, runs in grouped for run in runs)),
        ]
        check_outputs(report, csv, products_csv, inputs=inputs)
    if products_csv and not open_runner(task, 1, **({"split": split} if split else {})).backtest:
        raise InputError(NO_PRODUCTS)
    table = options.play(
        task,
        _entries(names or [], grouped) if grouped else names,
        episodes=episodes,
        seed=seed,
        threads=threads,
        reward=reward,
        catalog=catalog,
        split=split,
        ray=ray,
        trace=report is not None,
    )
    if as_json:
        for warning in warnings_of(table):
            say(warning)
        show_json(table.to_json())
    else:
        show(comparison_text(table))
    for warning in table.warnings:
        say(warning)
    for path, write in ((csv, table.to_csv), (report, table.to_html), (products_csv, table.products_to_csv)):
        if path is not None:
            write(path)
            say(f"Wrote {path}")


def _entries(names: list[str], groups: list[tuple[str, list[str]]]) -> dict[str, str | list[str]]:
    given = [*names, *(name for name, _ in groups)]
    if repeats := [name for name in dict.fromkeys(given) if given.count(name) > 1]:
        raise InputError(*(f"policy {name!r} is listed twice" for name in repeats))
    return {**{name: name for name in names}, **dict(groups)}


def probe(
    task: options.Task = "kirana",
    reward: options.Reward = None,
    threads: options.Threads = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page of plots.")] = None,
    as_json: options.Json = False,
) -> None:
    """Search a task for degenerate play that wins, and for rewards that mislead."""
    from fashionsim.evaluation.probe import probe as probing
    from fashionsim.evaluation.probe.findings import command

    if report is not None:
        check_outputs(report, inputs=[task, *files_of(task)])
    with progress_bar(None) as progress:
        settings = {} if reward is None else {"reward": reward}
        found = probing.probe(task, threads=threads, progress=progress, **settings)
    if as_json:
        show_json(found.to_json())
    else:
        show(f"{found!r}\n\nTo play {'the richest exploit' if found.exploits else 'the nearest miss'} again:")
        show(f"  {command(found, task)}")
    if report is not None:
        found.to_html(report)
        say(f"Wrote {report}")


def train(
    tasks: Annotated[
        list[str], typer.Argument(metavar="TASK...", help="Names or paths, of one environment.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.json", help="The policy file to write.")],
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="How long to train.  [default: 60]")
    ] = None,
    generations: Annotated[
        int | None,
        typer.Option(metavar="N", help="In place of seconds: the result then depends on the seed alone."),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="POLICY",
            help="A policy file, learned or scratch.  [default: learned for a history, else scratch]",
        ),
    ] = None,
    all_dates: Annotated[
        bool, typer.Option("--all", help="For a history: use its test period too, as for advice.")
    ] = False,
    seed: Annotated[int, typer.Option(metavar="S", help="Seeds the training.")] = 0,
    threads: options.Threads = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Train on a running Ray cluster.")
    ] = None,
    lessons: Annotated[
        int, typer.Option(metavar="N", help="Perturbation batches in a generation. Each takes one core.")
    ] = 8,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page with the curve.")
    ] = None,
    as_json: options.Json = False,
) -> int:
    """Learn a policy, and test it against the heuristic."""
    from fashionsim.training import trainer

    if not is_policy_file(str(out)):
        raise InputError(
            f"--out must end in {POLICY_SUFFIX}, to tell it from a policy's name: try {out}{POLICY_SUFFIX}"
        )
    if start not in (None, "learned", "scratch") and not is_policy_file(start):
        raise InputError(f"--from takes a policy file ({POLICY_SUFFIX}), learned or scratch, not {start!r}")
    inputs = [str(path) for task in tasks for path in (task, *files_of(task))]
    check_outputs(out, report, inputs=[*inputs, *options.policy_files(start)])
    with progress_bar(None) as progress:
        training = trainer.train(
            tasks,
            out,
            seconds=seconds,
            generations=generations,
            start=start,
            all_dates=all_dates,
            seed=seed,
            threads=threads,
            ray=ray,
            lessons=lessons,
            progress=lambda done, best: progress(f"training ({best.gain:+.1%} so far)", int(100 * done), 100),
        )
    if as_json:
        show_json(training.to_json())
        for warning in training.warnings:
            say(warning)
    else:
        show(repr(training))
    say(f"Wrote {out}")
    if report is not None:
        training.to_html(report)
        say(f"Wrote {report}")
    return INTERRUPTED if training.interrupted else 0
