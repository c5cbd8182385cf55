"""What the training benchmarks share: five training seeds, their spread, and the weights that ship."""

import argparse
import statistics
import sys
from pathlib import Path

import fashionsim
from fashionsim.reports.output import text_table

SEEDS = 5
SHIPPED = Path(__file__).parents[1] / "data" / "learned"


def parser(description, seconds=None):
    flags = argparse.ArgumentParser(description=description)
    flags.add_argument("--seeds", type=int, default=SEEDS, help="how many trainings (default %(default)s)")
    if seconds:
        flags.add_argument("--seconds", type=float, default=seconds, help="of each (default %(default)s)")
    return flags


def trainings(task, seeds, **keywords):
    """One training for each seed from 0, untested."""
    for seed in range(seeds):
        training = fashionsim.train(task, seed=seed, test=False, **keywords)
        print(f"seed {seed}: {' '.join(training.summary())}", file=sys.stderr, flush=True)
        yield training


def spread(values, form=",.0f"):
    """The median, and the least to the most."""
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def cpu_seconds(runs):
    return f"{statistics.median(run.cpu_seconds for run in runs):,.0f}"


def show(headings, rows):
    print(text_table(headings, rows, "<" + ">" * (len(headings) - 1)), end="\n\n", flush=True)


def ship(tasks, generations, **keywords):
    """Write an environment's `learned`. Generations and the seed settle it, whatever the machine's speed."""
    [training] = trainings(tasks, 1, generations=generations, start="scratch", **keywords)
    training.policy.save(SHIPPED / f"{training.policy.environment}.json")
