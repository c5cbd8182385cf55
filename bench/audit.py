"""Resets and steps of the audit in process, and `fashionsim audit` on an export of Shopify's largest size.

    python -m bench.audit [--episodes 300] [--megabytes 15]

Steps replay the scripted agent's episodes, so its own thinking is not timed. Times are CPU time.
"""

import argparse
import csv
import tempfile
import time
from pathlib import Path

import fashionsim
from fashionsim.audit.briefing import TASKS
from fashionsim.audit.catalogs import BUNDLED_CATALOG
from fashionsim.audit.report import audit_exports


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
    """The bundled catalog over and over, with no handle, SKU or description repeated."""
    with BUNDLED_CATALOG.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        copy = 0
        while file.tell() < megabytes * 1e6:
            copy += 1
            for row in rows:
                fresh = {
                    key: f"{row[key]}-{copy}" for key in ("Handle", "Variant SKU", "Body (HTML)") if row[key]
                }
                writer.writerow(row | fresh)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--episodes", type=int, default=300)
    parser.add_argument("--megabytes", type=float, default=15)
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


if __name__ == "__main__":
    main()
