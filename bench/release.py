"""Compare the working tree's speed with another commit's: python -m bench.release [COMMIT] [--rounds N].

Each side runs in processes of its own, and the two take turns. It needs the git history, and its first run
compiles that commit's kernels. The results are for whoever changes the code, and go into no page.
"""

import argparse
import asyncio
import contextlib
import functools
import io
import os
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from statistics import median

from bench import commands, server
from bench.results import markdown
from bench.timing import interleave, ratio
from tests.live_server import SERVE, running

ROOT = Path(__file__).parents[1]
SUBPACKAGES = ("data", "kernels", "server", "social_media")
RELEASE = "b639807"
SECONDS = 0.5
# A task's name must mean the same shop in both commits, which `fashion` does not.
TRIALS = {
    "fused `grocer` steps under `trend`": ("policy_loop", "grocer", "trend", True, True, SECONDS),
    "fused `kirana` steps under `heuristic`": ("policy_loop", "kirana", "heuristic", True, True, SECONDS),
    "typed `kirana` steps under `heuristic`": ("typed_store", "kirana", "heuristic", SECONDS),
    "typed `grocer` steps under `trend`": ("typed_store", "grocer", "trend", SECONDS),
}
"""Each is a function of bench/timing.py, with its arguments."""


def unpacked(commit: str) -> Path:
    """A folder from which `python -m` imports that commit. It is kept, with the kernels compiled there."""
    folder = ROOT / "build" / "commits" / _git("rev-parse", "--short", commit).decode().strip()
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        with tarfile.open(fileobj=io.BytesIO(_git("archive", commit, "fashionsim", *SUBPACKAGES))) as archive:
            archive.extractall(draft, filter="data")
        for name in SUBPACKAGES:
            (draft / name).rename(draft / "fashionsim" / name)
        draft.rename(folder)
    return folder


def _git(*arguments: str) -> bytes:
    return subprocess.run(["git", *arguments], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout


@contextlib.contextmanager
def trial_process(tree):
    """A function that runs a trial of bench/timing.py, given with its arguments, on the package in `tree`."""
    command = [sys.executable, "-c", "from bench.timing import serve_trials; serve_trials()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tree, env=os.environ | {"PYTHONPATH": str(ROOT)}, **pipes) as process:

        def run(call):
            print(repr(call), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield run


@contextlib.contextmanager
def trials_in(tree, export):
    """Every trial by name, each running the package in the folder `tree`."""
    with trial_process(tree) as in_process, running(*SERVE, "--task", "kirana", cwd=tree) as (url, _):
        actions = server.record("kirana")

        def over_websocket(query):
            started = time.perf_counter()
            steps = asyncio.run(server.replay(lambda: server.over_websocket(url, query), actions, SECONDS))
            return len(steps) / (time.perf_counter() - started)

        yield {
            **{name: functools.partial(in_process, call) for name, call in TRIALS.items()},
            "WebSocket `kirana` steps": lambda: over_websocket(""),
            "the same with `unchanged=omit`": lambda: over_websocket("unchanged=omit"),
            "MB of `fashionsim audit`, in CPU time": lambda: (
                commands.EXPORT_MEGABYTES / audit_seconds(tree, export)
            ),
        }


def audit_seconds(tree: Path, export: Path) -> float:
    """The CPU time of `fashionsim audit`. `python -m` takes the package from the folder that it runs in."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, "-m", "fashionsim", "audit", export], cwd=tree, check=True, capture_output=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def against(commit, rounds):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder) / "export.csv"
        commands.write_product_export(export, commands.EXPORT_MEGABYTES)
        with trials_in(unpacked(commit), export) as old, trials_in(ROOT, export) as new:
            for name in new:
                speeds = interleave({commit: old[name], "now": new[name]}, rounds)
                figures = {side: median(rates) for side, rates in speeds.items()}
                rows.append({"a second": name, **figures, "ratio": ratio(speeds["now"], speeds[commit])})
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("commit", nargs="?", default=RELEASE)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    print(markdown(against(options.commit, options.rounds)))
