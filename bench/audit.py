"""Resets and steps of the audit in process, and `fashionsim audit` on an export of Shopify's largest size.

    python -m bench.audit [--episodes 300] [--megabytes 15] [--against COMMIT]

Steps replay the scripted agent's episodes, so its own thinking is not timed. Times are CPU time.
`--against` also runs the whole command from that commit and from the working tree, in turns.
"""

import argparse
import csv
import itertools
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import fashionsim
from bench.commits import ROOT, unpacked
from fashionsim.audit.commands import TASKS
from fashionsim.audit.faults import BUNDLED_CATALOG
from fashionsim.audit.merchant.report import audit_exports


def episodes(task: str, count: int) -> tuple[float, float, float]:
    """Milliseconds a reset, steps a second, and microseconds a clone."""
    env = fashionsim.make(task)
    scripts = []
    for seed in range(count):
        observation, actions = env.reset(seed=seed), []
        act = env.player("heuristic")
        while not observation.done:
            actions.append(act(observation).model_dump())
            observation = env.step(actions[-1])
        scripts.append(actions)

    resetting = stepping = 0.0
    for seed, actions in enumerate(scripts):
        start = time.process_time()
        env.reset(seed=seed)
        ready = time.process_time()
        for action in actions:
            env.step(action)
        resetting, stepping = resetting + ready - start, stepping + time.process_time() - ready
        if env.grade()["score"] != 1:
            raise SystemExit(f"{task}: the replay of seed {seed} did not repair the store")
    start = time.process_time()
    for _ in range(1000):
        env.clone()
    return 1e3 * resetting / count, sum(map(len, scripts)) / stepping, 1e3 * (time.process_time() - start)


def write_large_export(path: Path, megabytes: float) -> None:
    """The bundled catalog over and over, with no handle, SKU, barcode or description repeated."""
    with BUNDLED_CATALOG.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        copy, barcodes = 0, upcs()
        while file.tell() < megabytes * 1e6:
            copy += 1
            for row in rows:
                fresh = {
                    key: f"{row[key]}-{copy}" for key in ("Handle", "Variant SKU", "Body (HTML)") if row[key]
                }
                if row["Variant Barcode"].lstrip("'").isdecimal():
                    fresh["Variant Barcode"] = f"'{next(barcodes)}"
                writer.writerow(row | fresh)


def upcs() -> Iterator[str]:
    for number in itertools.count(10**10):
        digits = [int(digit) for digit in str(number)]
        yield f"{number}{-(3 * sum(digits[::2]) + sum(digits[1::2])) % 10}"


def command_seconds(tree: Path, export: Path) -> float:
    """`python -m` takes the package from the folder that it runs in."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, "-m", "fashionsim", "audit", export], cwd=tree, check=True, capture_output=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def race(commit: str, export: Path, rounds: int = 7) -> str:
    old = unpacked(commit)
    # The first round compiles the old tree's modules.
    pairs = [(command_seconds(old, export), command_seconds(ROOT, export)) for _ in range(rounds + 1)][1:]
    then, now = map(statistics.median, zip(*pairs, strict=True))
    ratios = sorted(new / was for was, new in pairs)
    return (
        f"fashionsim audit: {now:.2f} s, and {then:.2f} s at {commit}; ratio {statistics.median(ratios):.2f}"
        f" ({ratios[0]:.2f} to {ratios[-1]:.2f} over {rounds} rounds)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--episodes", type=int, default=300)
    parser.add_argument("--megabytes", type=float, default=15)
    parser.add_argument("--against", metavar="COMMIT")
    args = parser.parse_args()

    print(f"{'task':<28} {'reset ms':>9} {'steps/s':>9} {'clone us':>9}")
    for task in TASKS:
        reset, rate, clone = episodes(task, args.episodes)
        print(f"{task:<28} {reset:>9.2f} {rate:>9,.0f} {clone:>9.1f}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "export.csv"
        write_large_export(path, args.megabytes)
        start = time.process_time()
        audit = audit_exports([path])
        print(
            f"\n{path.stat().st_size / 1e6:.1f} MB, {audit.products:,} products, "
            f"{audit.variants:,} variants: {len(audit.issues):,} issues "
            f"in {time.process_time() - start:.1f} s"
        )
        if args.against:
            print(race(args.against, path))


if __name__ == "__main__":
    main()
