"""The measurements. Each returns rows: dicts that become a table of the performance page."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from statistics import median
from typing import NamedTuple

import fashionsim
from bench import laps, multichannel
from bench.laps import race, ratio
from fashionsim.batch.threads import usable_cores

DENSITIES = {"sparse": 0.1, "dense": 1.0}
CORES = usable_cores()


class Effort(NamedTuple):
    rounds: int
    seconds: float
    """The least that a lap lasts."""
    envs: tuple[int, ...]
    """The batch sizes that are held against the machine's limit."""


FULL = Effort(5, 0.2, (4096, 65536))
QUICK = Effort(1, 0.02, (256,))


def engine_lap(folder, envs, density, threads, seconds):
    return laps.stepping(
        *laps.staggered_store(folder, laps.draw_moves(folder, envs, density), threads), seconds
    )


def against_jax(folder, effort):
    """Each side has every core and the better of two batch sizes."""
    rows = []
    for actions in ("sparse", "dense"):
        density, runners = DENSITIES[actions], {}
        for envs in (1024, 4096):
            runners["ours", envs] = engine_lap(folder, envs, density, None, effort.seconds)
        for envs in (256, 1024):
            runners["jax", envs] = laps.jax_stepping(
                folder, laps.draw_moves(folder, envs, density), effort.seconds
            )
        speeds = race(runners, effort.rounds)
        ours = list(map(max, speeds["ours", 1024], speeds["ours", 4096]))
        theirs = list(map(max, speeds["jax", 256], speeds["jax", 1024]))
        rows.append(
            {
                "actions": actions,
                "fashionsim": median(ours),
                "JAX": median(theirs),
                "ratio": ratio(ours, theirs),
            }
        )
    return rows


def against_references(effort):
    rows, seconds = [], effort.seconds
    for task, policy in (("kirana", "heuristic"), ("fashion", "trend"), ("expert", "random")):
        if task == "expert":
            runners = {threads: multichannel.engine_lap(task, 4096, threads) for threads in (1, CORES)}
            runners["reference"] = multichannel.reference_lap(task)
        else:
            runners = {threads: laps.replaying(task, policy, threads, seconds) for threads in (1, CORES)}
            runners["reference"] = laps.store_reference(task, policy, seconds)
        speeds = race(runners, effort.rounds)
        rows.append(
            {
                "task": task,
                "actions of": policy,
                "reference": median(speeds["reference"]),
                "one thread": median(speeds[1]),
                "ratio, one": ratio(speeds[1], speeds["reference"]),
                "all threads": median(speeds[CORES]),
                "ratio, all": ratio(speeds[CORES], speeds["reference"]),
            }
        )
    return rows


def against_peer(folder, effort):
    peer, nodes = laps.peer(effort.seconds)
    runners = {
        "gym-invmgmt": peer,
        "expert": multichannel.engine_lap("expert", 4096, 1),
        "store, sparse": engine_lap(folder, 1024, DENSITIES["sparse"], 1, effort.seconds),
    }
    sku_days = {"gym-invmgmt": nodes, "expert": 4, "store, sparse": 100 * 3}
    speeds = {
        name: [rate * sku_days[name] for rate in rates]
        for name, rates in race(runners, effort.rounds).items()
    }
    return [
        {
            "simulator": name,
            "SKU-days a step": sku_days[name],
            "SKU-days a second": median(rates),
            "ratio": ratio(rates, speeds["gym-invmgmt"]),
        }
        for name, rates in speeds.items()
    ]


def against_the_machine(folder, effort):
    """The limit is the bandwidth over a working set of the batch's size, over the bytes of one step."""
    rows = []
    for envs in effort.envs:
        sim, actions = laps.staggered_store(folder, laps.draw_moves(folder, envs, DENSITIES["sparse"]), None)
        action = sum(array[0].nbytes for array in actions[0].values())
        touched = sim.bytes_per_env + action + 4 * len(sim.feature_names)
        runners = {
            "engine": laps.stepping(sim, actions, effort.seconds),
            "memory": laps.bandwidth(touched * envs, CORES, effort.seconds),
        }
        speeds = race(runners, effort.rounds)
        limits = [rate / touched for rate in speeds["memory"]]
        rows.append(
            {
                "envs": envs,
                "bytes a step": touched,
                "GB a second": median(speeds["memory"]) / 1e9,
                "limit": median(limits),
                "fashionsim": median(speeds["engine"]),
                "share of the limit": ratio(speeds["engine"], limits),
            }
        )
    return rows


def fused_rollouts(effort):
    rows = []
    for task, policy in (("kirana", "heuristic"), ("fashion", "trend"), ("expert", "heuristic")):
        ways = {"fused": (True, True), "stepped": (False, True), "stepped, no copy": (False, False)}
        runners = {name: laps.policy_loop(task, policy, *way, effort.seconds) for name, way in ways.items()}
        speeds = race(runners, effort.rounds)
        rows.append(
            {
                "task": task,
                "policy": policy,
                **{name: median(rates) for name, rates in speeds.items()},
                "ratio": ratio(speeds["fused"], speeds["stepped"]),
                "ratio, no copy": ratio(speeds["fused"], speeds["stepped, no copy"]),
            }
        )
    return rows


def typed_stores(effort):
    rows = []
    for task, policy in (("kirana", "pass"), ("kirana", "heuristic"), ("fashion", "trend")):
        runners = {
            "typed": laps.typed_store(task, policy, effort.seconds),
            "reference": laps.store_reference(task, policy, effort.seconds),
        }
        speeds = race(runners, effort.rounds)
        figures = {name: median(rates) for name, rates in speeds.items()}
        rows.append({"task": task, "actions of": policy, **figures, "ratio": ratio(*speeds.values())})
    return rows


def growth(folders, effort):
    """Time and memory at ten times the SKUs and ten times the envs, against the first row."""
    sizes, runners, rows = ((100, 1024), (1000, 1024), (100, 10240)), {}, []
    for skus, envs in sizes:
        moves = laps.draw_moves(folders[skus], envs, DENSITIES["sparse"])
        tracemalloc.start()
        sim, actions = laps.staggered_store(folders[skus], moves, None)
        held = tracemalloc.get_traced_memory()[0] - sum(
            array.nbytes for each in actions for array in each.values()
        )
        tracemalloc.stop()
        runners[skus, envs] = laps.stepping(sim, actions, effort.seconds)
        rows.append(
            {
                "SKUs": skus,
                "envs": envs,
                "state bytes per env": sim.bytes_per_env,
                "with buffers": held // envs,
            }
        )
    speeds = race(runners, effort.rounds)
    for row, size in zip(rows, sizes, strict=True):
        more_envs = size[1] / sizes[0][1]
        row["memory, times"] = more_envs * row["with buffers"] / rows[0]["with buffers"]
        row["time, times"] = more_envs * ratio(speeds[sizes[0]], speeds[size])
    return rows


def start_up():
    """Whole runs of one episode, from an empty kernel cache and then from a full one."""
    rows = []
    for task in (fashionsim.core.tasks.DEFAULT_TASK, "expert"):
        with tempfile.TemporaryDirectory() as cache:
            row = {"task": task}
            for name in ("first run, seconds", "later runs, seconds"):
                start = time.perf_counter()
                command = [sys.executable, "-m", "fashionsim", "run", task, "--episodes", "1"]
                subprocess.run(
                    command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, capture_output=True, check=True
                )
                row[name] = time.perf_counter() - start
            rows.append(row)
    return rows


def printed_by(module, *options):
    """The output of a benchmark that has a command of its own."""
    return subprocess.run(
        [sys.executable, "-m", module, *options], stdout=subprocess.PIPE, text=True, check=True
    ).stdout
