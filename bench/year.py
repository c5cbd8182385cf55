"""The baselines of `grocer-year`, from doing nothing to a policy trained on it.

    python -m bench.year [--docs]

Training runs a fixed number of generations, so the figures are the same on a machine of any speed. Its seeds
lie far from those that `compare` plays.
"""

import fashionsim
from bench.results import argument_parser, publish
from fashionsim.evaluation.summary import with_half_width

TASK, GENERATIONS, EPISODES = "grocer-year", 600, 200
BUILT_IN = ("pass", "random", "heuristic", "trend", "learned")


def rows():
    trained = fashionsim.train(TASK, generations=GENERATIONS, start="learned", test=False).policy
    table = fashionsim.compare(
        TASK, {**{f"`{name}`": name for name in BUILT_IN}, "trained": trained}, EPISODES
    )
    return [
        {
            "policy": name,
            "profit": with_half_width(result.metrics["profit"]).replace(" +/- ", "±"),
            "bankrupt": f"{result.metrics['bankrupt'].mean:.0%}",
        }
        for name, result in table.results.items()
    ]


if __name__ == "__main__":
    publish("year", rows(), argument_parser(__doc__).parse_args().docs)
