"""Plot train_ppo.py's learning curves, each named TASK.csv, against the baselines on the same seeds.

    python examples/plot_curves.py kirana.csv fashion.csv hard.csv --output curves.png

Needs matplotlib.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from train_ppo import CURVE_EPISODES, CURVE_SEED

import fashionsim

BASELINES = {"heuristic": ("#d55e00", "--"), "random": ("#777777", ":"), "pass": ("#222222", "-.")}


def draw(axes, curve):
    steps, profit = np.loadtxt(curve, delimiter=",", skiprows=1, unpack=True)
    axes.plot(steps, profit, color="#0072b2", linewidth=2, label="PPO")
    sim = fashionsim.make_batch(curve.stem, CURVE_EPISODES, reward="profit")
    for name, (color, style) in BASELINES.items():
        sim.reset(seed=CURVE_SEED)
        axes.axhline(sim.rollout(name)["profit"].mean(), color=color, linestyle=style, label=name)
    axes.set(title=curve.stem, xlabel="training steps")
    axes.spines[["top", "right"]].set_visible(False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(EngFormatter(sep=""))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("curves", nargs="+", type=Path)
    parser.add_argument("--output", default="curves.png")
    options = parser.parse_args()
    figure = Figure(figsize=(3.4 * len(options.curves), 3.3), layout="constrained")
    panels = figure.subplots(1, len(options.curves), squeeze=False)[0]
    for axes, curve in zip(panels, options.curves, strict=True):
        draw(axes, curve)
    panels[0].set_ylabel("mean profit per episode")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(options.output, dpi=100)


if __name__ == "__main__":
    main()
