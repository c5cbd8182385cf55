"""The `agent` command, on a simulated task or a live shop."""

import contextlib
import inspect
import json
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fashionsim.cli import options
from fashionsim.cli.options import printable, progress_bar, say, show, show_json, show_table
from fashionsim.core.errors import InputError
from fashionsim.core.tasks import DEFAULT_TASK
from fashionsim.reports.output import check_outputs

if TYPE_CHECKING:
    from fashionsim.agent import Agent, Playbook, Report


Live = Annotated[
    bool, typer.Option("--live", help="Play on the shop at SHOPIFY_STORE_URL: a dry run, without --apply.")
]
Apply = Annotated[bool, typer.Option("--apply", help="With --live, make the edits and keep a journal.")]
Allow = Annotated[
    list[str] | None,
    typer.Option(metavar="KIND", help="With --live, allow edits of prices, stock, images, status or orders."),
]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="RULE", help="With --live, leave a rule's issues alone.")
]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Any setting of the task, such as horizon_days=90 or social.lag_days=3; may repeat.",
    ),
]
Journal = Annotated[Path | None, typer.Option(metavar="FILE", help="Left out, a new file under journals/.")]


def _play_live(
    task: str, player: "Agent | str", transcripts: Path, as_json: bool, settings: dict[str, Any]
) -> None:
    from fashionsim.agent.runs import LiveHandle, play_live

    check_outputs(settings.get("journal"))
    handle, applied = LiveHandle(task, settings), settings.get("apply", False)
    live, out, edits, notes = handle.live, sys.stderr if as_json else sys.stdout, 0, 0

    def print_new_edits() -> None:
        nonlocal edits, notes
        for note in live.notes[notes:]:
            say(f"note: {note}")
        for edit in live.edits[edits:]:
            line = " ".join(f"{'made' if applied else 'would make'}: {edit}".splitlines())
            print(printable(line), file=out, flush=True)
        edits, notes = len(live.edits), len(live.notes)

    say("Reading the shop, which can take minutes.")
    try:
        with contextlib.redirect_stdout(sys.stderr):  # what a user's policy prints must not land in the JSON
            figures, transcript = play_live(handle, player, transcripts, print_new_edits)
    finally:
        print_new_edits()
        if live.journal:
            say(f"To put things back: fashionsim undo {shlex.quote(str(live.journal))}")
    say(f"The transcript is {transcript}")
    if as_json:
        made = [str(edit) for edit in live.edits]
        show_json(
            {"applied": applied, "edits": made, "journal": live.journal and str(live.journal), **figures}
        )
        return
    show(f"Edits: {edits:,}. Score: {figures['score']:.2f}.")
    if not applied:
        show("This was a dry run, and the shop is as it was. --apply makes the edits.")


def _option(metavar: str, text: str, *variables: str) -> Any:
    return typer.Option(metavar=metavar, help=text, envvar=list(variables) or None)


def agent(
    task: Annotated[
        str | None, typer.Argument(help="A bundled task's name, or the path of your own.  [default: kirana]")
    ] = None,
    model: Annotated[str, _option("NAME", "The model's name at the endpoint.", "MODEL_NAME")] = "",
    api_base_url: Annotated[
        str | None, _option("URL", "An OpenAI-compatible endpoint. Left out, API_BASE_URL.")
    ] = None,
    api_key: Annotated[
        str | None, _option("KEY", "Left out, OPENAI_API_KEY; or HF_TOKEN, for Hugging Face or localhost.")
    ] = None,
    env_url: Annotated[
        str | None,
        typer.Option(
            "--env-url",
            "--env-base-url",
            metavar="URL",
            envvar=["ENV_BASE_URL", "ENV_URL"],
            help="Play on this fashionsim server.",
        ),
    ] = None,
    policy: Annotated[str | None, _option("NAME", "Write this policy's transcripts, with no model.")] = None,
    episodes: Annotated[int, _option("N", "How many to play.")] = 1,
    seed: options.Seed = None,
    reward: options.Reward = None,
    catalog: options.Catalog = None,
    split: options.Split = None,
    assignments: Assignments = None,
    baselines: Annotated[str, _option("A,B", "Policies to compare with, or none.")] = "pass,heuristic",
    transcripts: Annotated[Path, _option("DIR", "Written to, and resumed from.")] = Path("transcripts"),
    replay: Annotated[Path | None, _option("PATH", "Check the score of a transcript, or a folder.")] = None,
    concurrency: Annotated[int, _option("N", "Episodes played at once.")] = 4,
    context: Annotated[int | None, _option("TOKENS", "For a prompt and its reply.  [default: 16384]")] = None,
    max_tokens: Annotated[int | None, _option("TOKENS", "The longest reply.  [default: 2048]")] = None,
    corrections: Annotated[
        int | None, _option("N", "Further tries for a rejected action.  [default: 2]")
    ] = None,
    temperature: Annotated[
        float | None, _option("T", "Left out, 0; or the model's own if it refuses 0.")
    ] = None,
    timeout: Annotated[float | None, _option("SECONDS", "For each request.  [default: 120]")] = None,
    retries: Annotated[int | None, _option("N", "Further tries for a failed request.  [default: 5]")] = None,
    playbook: Annotated[Path | None, _option("DIR", "Your operating notes, as .md or .txt files.")] = None,
    embedding_model: Annotated[str | None, _option("NAME", "For the playbook: a name or a folder.")] = None,
    rerank_model: Annotated[str | None, _option("NAME", "For the playbook: a name or a folder.")] = None,
    guard_model: Annotated[
        str | None, _option("NAME", "A Llama Guard-style model at the endpoint, to screen notes and replies.")
    ] = None,
    as_json: options.Json = False,
    live: Live = False,
    apply: Apply = False,
    allow: Allow = None,
    ignore: Ignore = None,
    journal: Journal = None,
) -> None:
    """Let a language model play, and compare it with the built-in policies on the same seeds."""
    from fashionsim.agent import Agent, Endpoint, play

    settings = _settings_in(assignments or ()) | _given(reward=reward, catalog=catalog, split=split)
    if flags := sorted(settings.keys() & inspect.signature(play).parameters.keys()):
        raise InputError(f"--set takes the task's settings, and {flags[0]} is not one: see --help")
    if not live and (apply or allow or ignore or journal):
        raise InputError("--apply, --allow, --ignore and --journal go with --live")
    if live and (not task or replay or episodes != 1 or seed is not None):
        raise InputError(
            "--live plays one episode of a task that you name, with no --replay, --episodes or --seed"
        )
    if replay is not None:
        _replay(replay, task, env_url, settings, as_json)
        return
    if policy and (playbook or guard_model):
        raise InputError("--policy plays with no model, so it takes no --playbook or --guard-model")
    if (policy or live) and env_url:
        say(f"{'A live shop' if live else 'A policy'} plays in process, so the server is not used.")
        env_url = None
    player = policy or Agent(
        model,
        Endpoint(api_base_url, api_key, **_given(timeout=timeout, retries=retries)),
        playbook=_open_playbook(playbook, _given(embedding_model=embedding_model, rerank_model=rerank_model)),
        guard_model=guard_model,
        **_given(context=context, max_tokens=max_tokens, corrections=corrections, temperature=temperature),
    )
    if live and task:
        settings |= _given(apply=apply, allow=allow, ignore=ignore, journal=journal)
        _play_live(task, player, transcripts, as_json, settings)
        return
    others = [name for name in options.split_policies([baselines]) if name != "none"]
    # What a user's policy prints must not land in the JSON.
    with progress_bar("steps") as progress, contextlib.redirect_stdout(sys.stderr):
        report = play(
            task or DEFAULT_TASK,
            player,
            episodes,
            transcripts=transcripts,
            baselines=others,
            concurrency=concurrency,
            env_url=env_url,
            progress=progress,
            **_given(seed=seed),
            **settings,
        )
    if env_url and others and len(report.table.results) == 1:
        say("No baselines: they play in process, and the server's task is not the bundled one.")
    resumed = report.counts["resumed_steps"]
    say(f"Transcripts are in {transcripts}" + (f"; {resumed:,} steps were there already." if resumed else ""))
    if as_json:
        show_json(report.to_json())
    else:
        _show_report(report)
    for warning in report.table.warnings:
        say(warning)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _settings_in(assignments: Iterable[str]) -> dict[str, Any]:
    """Parse each `KEY=VALUE`. A value is JSON or else plain text, and `TABLE.KEY` names a key of a table."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        path, equals, text = assignment.partition("=")
        table, _, key = path.strip().rpartition(".")
        target = settings.setdefault(table, {}) if table else settings
        if not (key and equals):
            raise InputError(f"--set takes KEY=VALUE, such as horizon_days=90, not {assignment!r}")
        if not isinstance(target, dict) or key in target:
            raise InputError(f"--set gives {table or key} twice")
        try:
            target[key] = json.loads(text)
        except (ValueError, RecursionError):
            target[key] = text
    return settings


def _open_playbook(folder: Path | None, models: dict[str, str]) -> "Playbook | None":
    from fashionsim.agent import Playbook

    if folder is None:
        return None
    playbook = Playbook(folder, **models)
    say(f"The playbook has {len(playbook.passages):,} passages.")
    if playbook.skipped:
        say(f"Files skipped as not .md or .txt: {len(playbook.skipped):,}, such as {playbook.skipped[0]}")
    return playbook


def _show_report(report: "Report") -> None:
    from fashionsim.evaluation.summary import comparison_text

    show(comparison_text(report.table))
    if report.counts["replies"]:
        always = ("rejected_replies", "forced_passes", "shortened_steps", "earlier_steps_kept")
        rows = [(name, f"{count:,}") for name, count in report.counts.items() if count or name in always]
        show()
        show_table((f"in {report.result.steps:,} steps", "count"), rows, "<>")


def _replay(
    path: Path, task: str | None, env_url: str | None, settings: dict[str, Any], as_json: bool
) -> None:
    from fashionsim.agent import replay

    files = sorted(path.glob("*.jsonl")) if path.is_dir() else [path]
    replayed, problems = {}, [] if files else [f"{path} holds no .jsonl transcripts"]
    for file in files:
        try:
            replayed[str(file)] = replay(file, task, env_url=env_url, **settings)
        except InputError as error:
            problems += [
                problem if str(file) in problem else f"{file}: {problem}" for problem in error.problems
            ]
    if as_json:
        show_json(replayed)
    elif replayed:
        shown = ("steps", "return", "profit", "score")
        rows = [
            (file, *(f"{figures[name]:,.6g}" if name in figures else "" for name in shown))
            for file, figures in replayed.items()
        ]
        show_table(("replayed as recorded", *shown), rows, "<>>>>")
    if problems:
        raise InputError(*problems)
