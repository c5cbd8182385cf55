"""Running the named command, and turning its failure into messages and an exit status."""

import importlib
import os
import sys
import traceback
from collections.abc import Mapping, Sequence
from typing import Annotated

import typer

from fashionsim import __version__
from fashionsim.cli.interrupts import preserving_ctrl_c
from fashionsim.cli.options import INTERRUPTED, MISTAKE, say
from fashionsim.core.errors import InputError, InvalidAction

_EXTRAS = {
    "openai": "agent",
    "ray": "ray",
    "requests": "shopify",
    "sentence_transformers": "playbook",
    "stable_baselines3": "sb3",
}


def build_app(commands: Mapping[str, str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback(invoke_without_command=True)(_options)
    for name, module in commands.items():
        app.command(name)(getattr(importlib.import_module(f"fashionsim.cli.{module}"), name))
    return app


def _options(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A fast, exact retail simulator for training RL and LLM agents."""
    if version:
        print(f"fashionsim {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def dispatch(commands: Mapping[str, str], args: Sequence[str] | None) -> int:
    if hasattr(sys.stdout, "reconfigure"):
        # A product's name may not fit the terminal's code page.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] if args is None else args
    try:
        with preserving_ctrl_c():
            # Only the named command's module is imported.
            app = build_app({name: commands[name] for name in arguments[:1] if name in commands} or commands)
            status = app(args, prog_name="fashionsim", standalone_mode=False)
            sys.stdout.flush()
    except typer.Abort:
        return INTERRUPTED
    except BrokenPipeError:
        _drop_output()
        return 1
    except Exception as error:
        problems = _problems(error)
        if isinstance(error, OSError) and not error.filename and not _output_flushes():
            problems = [f"the standard output cannot be written: {error.strerror}"]
        if not problems:
            raise
        if os.environ.get("FASHIONSIM_TRACEBACK"):
            traceback.print_exc()
        for problem in problems:
            say(f"error: {' '.join(problem.splitlines())}")
        return MISTAKE
    return status if isinstance(status, int) else 0


def _output_flushes() -> bool:
    try:
        sys.stdout.flush()
    except OSError:
        _drop_output()
        return False
    return True


def _drop_output() -> None:
    """Discard unwritten output, which Python would otherwise try to flush again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _problems(error: Exception) -> Sequence[str]:
    """A line for each thing that the user can fix. It is empty if the error is a bug of ours."""
    if isinstance(error, InputError):
        return error.problems
    if isinstance(error, InvalidAction):
        return [str(error)]
    if isinstance(error, typer.TyperException):
        return [error.format_message()]
    if isinstance(error, OSError):
        return [f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)]
    if isinstance(error, MemoryError):
        return ["this machine ran out of memory"]
    if isinstance(error, ModuleNotFoundError) and error.name in _EXTRAS:
        return [f"this needs the {error.name} package: pip install 'fashionsim[{_EXTRAS[error.name]}]'"]
    return []
