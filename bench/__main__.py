"""Measure speed: uv run --group bench python -m bench [SECTION ...] [--quick] [--docs]."""

import json
import platform
import re
import tempfile
from importlib.metadata import version
from pathlib import Path

from bench import commands, generated_shops, history, load, results, server, speed, timing
from fashionsim.kernels.runtime.jit import HAS_AVX512


def machine():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "jax"))
    processor = model[1] if model else platform.processor()
    return [
        {
            "processor": processor,
            "SIMD": "AVX-512" if HAS_AVX512 else "no AVX-512",
            "cores": speed.CORES,
            "software": f"Python {platform.python_version()}, {versions}",
        }
    ]


def sections(stores, shop, effort):
    """By its name in docs/results.md, the function that measures each table's rows."""
    in_process = {
        "machine": machine,
        "history": lambda: history.against_jax(shop, effort),
        "history_paths": lambda: history.against_limits(effort),
        "jax_env": lambda: history.jax_env(effort),
        "history_wide": lambda: history.one_wide_episode(shop, effort),
        "jax": lambda: speed.against_jax(stores[100], effort),
        "references": lambda: speed.against_references(effort),
        "peer": lambda: speed.against_peer(stores[100], effort),
        "limit": lambda: speed.against_bandwidth(stores[100], effort),
        "rollout": lambda: speed.fused_rollouts(effort),
        "typed": lambda: speed.typed_stores(effort),
        "history_growth": lambda: history.growth(shop, effort),
        "growth": lambda: speed.growth(stores, effort),
        "training": lambda: speed.training(effort),
        "training_growth": lambda: speed.training_growth(shop, stores, effort),
    }
    slow = {
        "vector_env": lambda: speed.vector_env(effort),
        "audit_steps": commands.audit_steps,
        "server": server.transports,
        "load": load.under_load,
        "startup": commands.start_up,
        "importing": commands.importing,
        "audit_export": commands.audit_export,
    }
    return in_process if effort is timing.QUICK else in_process | slow


def main():
    parser = results.argument_parser(__doc__)
    parser.prog = "python -m bench"
    parser.add_argument("names", nargs="*", help="the sections to run; all of them by default")
    parser.add_argument(
        "--quick", action="store_true", help="only check that it works: the figures are noise"
    )
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="the folder for results.json")
    options = parser.parse_args()
    if options.quick and options.docs:
        parser.error("the figures of --quick are not fit for the docs")

    tables = {}
    with tempfile.TemporaryDirectory() as scratch:
        stores = {
            skus: generated_shops.write_store(Path(scratch) / f"catalog{skus}", skus) for skus in (100, 1000)
        }
        shop = history.even_shop(Path(scratch) / "even")
        known = sections(stores, shop, timing.QUICK if options.quick else timing.FULL)
        if unknown := set(options.names) - set(known):
            parser.error(f"unknown section {unknown.pop()!r}: choose from {', '.join(known)}")
        for name in options.names or known:
            tables[name] = known[name]()
            results.publish(name, tables[name], options.docs)

    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "results.json").write_text(json.dumps(tables, indent=1))


if __name__ == "__main__":
    main()
