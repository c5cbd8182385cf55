"""The time that whole commands take: start-up, importing sales, and the audit.

    python -m bench.commands FILE

times the import of your own comma-separated export, which has one header row, and of its lines repeated ten
times. `python -m bench startup importing audit_steps audit_export` measures generated inputs.
"""

import argparse
import csv
import datetime
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fashionsim
from bench.results import markdown
from fashionsim.audit.commands import TASKS
from fashionsim.audit.faults import BUNDLED_CATALOG
from fashionsim.audit.merchant.shop_audit import audit_exports

# The generated sales are the size of UCI's Online Retail.
_LINES, _PRODUCTS, _DAYS, _LINES_PER_ORDER = 541_909, 4_000, 374, 20
EXPORT_MEGABYTES = 15
"""The largest product file that Shopify imports."""
# A process's peak memory starts at its parent's size, so a small process runs the command and measures it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status)
"""


def start_up():
    """Whole runs of one episode, first with an empty kernel cache and then with a full one."""
    rows = []
    for task in ("kirana", "expert"):
        with tempfile.TemporaryDirectory() as cache:
            row = {"task": f"`{task}`"}
            for name in ("first run, seconds", "later runs, seconds"):
                start = time.perf_counter()
                command = [sys.executable, "-m", "fashionsim", "run", task, "--episodes", "1"]
                subprocess.run(
                    command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, capture_output=True, check=True
                )
                row[name] = time.perf_counter() - start
            rows.append(row)
    return rows


class Import(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def write_sales_export(path: Path, lines: int) -> None:
    """Write a wholesaler's year of sales. One line in 60 is a return, and each order has its own time."""
    rng = np.random.default_rng(0)
    opening, orders = datetime.datetime(2024, 1, 1, 8), lines // _LINES_PER_ORDER + 1
    with path.open("w", encoding="utf-8") as file:
        file.write("Invoice,SKU,Description,Quantity,Date,Unit price,Country\n")
        for order in range(orders):
            when = opening + datetime.timedelta(order * _DAYS // orders, int(rng.integers(36_000)))
            count = min(_LINES_PER_ORDER, lines - order * _LINES_PER_ORDER)
            products = (_PRODUCTS * rng.random(count) ** 2).astype(int).tolist()
            units = (rng.geometric(0.15, count) * np.where(rng.random(count) < 1 / 60, -1, 1)).tolist()
            file.writelines(
                f"{order},P{product},Item {product} of the"
                f" range,{each},{when},{1 + product % 40 / 4},Ireland\n"
                for product, each in zip(products, units, strict=True)
            )


def repeat_export(source: Path, path: Path, times: int) -> None:
    with path.open("wb") as longer:
        for copy in range(times):
            with source.open("rb") as file:
                header = file.readline()
                longer.write(b"" if copy else header)
                longer.writelines(line if line.endswith(b"\n") else line + b"\n" for line in file)


def run_import(export: Path, folder: Path) -> Import:
    """Run `fashionsim new --sales` as a process of its own."""
    command = [sys.executable, "-m", "fashionsim", "new", "--sales", str(export), str(folder)]
    done = subprocess.run([sys.executable, "-c", _LAUNCHER, *command], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{export} was not imported: {done.stderr}")
    seconds, cpu_seconds, peak = map(float, done.stdout.split())
    return Import(seconds, cpu_seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)


def import_both_sizes(source: Path | None = None, lines: int = _LINES) -> tuple[Import, Import]:
    """Import an export, and one with ten times its lines. With no `source`, both are generated."""
    with tempfile.TemporaryDirectory() as scratch:
        short, long = source or Path(scratch, "short.csv"), Path(scratch, "long.csv")
        if source:
            repeat_export(source, long, 10)
        else:
            write_sales_export(short, lines)
            write_sales_export(long, 10 * lines)
        return run_import(short, Path(scratch, "short")), run_import(long, Path(scratch, "long"))


def importing(source=None):
    return [
        {
            "lines, times": times,
            "seconds": run.seconds,
            "CPU seconds": run.cpu_seconds,
            "peak MB": run.peak_megabytes,
        }
        for times, run in zip((1, 10), import_both_sizes(source), strict=True)
    ]


def audit_episodes(task: str, count: int) -> tuple[float, float, float]:
    """Milliseconds a reset, steps a second and microseconds a clone, in CPU time, on recorded actions."""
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


def write_product_export(path: Path, megabytes: float) -> None:
    """Write the bundled catalog over and over, with no handle, SKU, barcode or description repeated."""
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
    """Distinct barcodes with valid check digits."""
    for number in itertools.count(10**10):
        digits = [int(digit) for digit in str(number)]
        yield f"{number}{-(3 * sum(digits[::2]) + sum(digits[1::2])) % 10}"


def audit_steps(episodes=300):
    headings = ("reset, ms", "steps/s", "clone, µs")
    return [
        {"task": f"`{task}`", **dict(zip(headings, audit_episodes(task, episodes), strict=True))}
        for task in TASKS
    ]


def audit_export():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "export.csv"
        write_product_export(path, EXPORT_MEGABYTES)
        start = time.process_time()
        audit = audit_exports([path])
        seconds = time.process_time() - start
    counts = {"products": audit.products, "variants": audit.variants, "issues": len(audit.issues)}
    return [{"export, MB": EXPORT_MEGABYTES, **counts, "CPU seconds": seconds}]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    print(markdown(importing(parser.parse_args().file)))
