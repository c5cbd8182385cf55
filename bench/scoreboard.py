"""Every built-in policy on every bundled task, and the probe's verdict on each.

    python -m bench.scoreboard policies [--episodes 200] [--docs]
    python -m bench.scoreboard histories [--episodes 200] [--docs]
    python -m bench.scoreboard year [--episodes 200] [--docs]
    python -m bench.scoreboard probe [--docs]

`policies` exits with status 1 if, on some task, the planner does not clearly beat the best simple rule.
"""

import sys

import fashionsim
from bench.results import argument_parser, publish
from fashionsim.evaluation.summary import interval, with_half_width

POLICIES = ("pass", "random", "heuristic", "trend", "learned", "planner")
COVERS = [f"cover:{days}" for days in range(1, 121)]
HISTORIES = ("supermarket", "drugstore", "supermarket-unreliable", "drugstore-unreliable", "apparel")
YEAR, YEAR_GENERATIONS = "grocer-year", 600


def policy_row(table):
    """A task's row, and whether the planner, if it played, clearly beats the best simple rule."""
    means = {name: result.metrics[table.headline] for name, result in table.results.items()}
    cells = {
        f"`{name}`": with_half_width(means[name]).replace(" +/- ", "±") if name in means else ""
        for name in POLICIES
    }
    row = {"task": f"`{table.task}`", **cells}
    if "planner" not in means:
        return row, True
    best = max(means.keys() - {"learned", "planner"}, key=lambda name: means[name].mean)
    lead = table.difference("planner", best).metrics["profit"]
    return row, lead.excludes_zero and lead.mean > 0


def history_row(task, split, episodes):
    """The heuristic against the `cover:N` that does best on those very episodes."""
    table = fashionsim.compare(task, [*COVERS, "heuristic", "learned"], episodes, split=split)
    means = {name: result.metrics["profit"].mean for name, result in table.results.items()}
    best = max(COVERS, key=means.__getitem__)
    return {
        "task": f"`{task}`",
        "split": split,
        "best cover": f"`{best}`",
        "its profit": round(means[best]),
        "`heuristic`": round(means["heuristic"]),
        "its lead": interval(table.difference("heuristic", best).metrics["profit"]),
        "`learned`": round(means["learned"]),
        "`bound`": round(table.results["heuristic"].metrics["bound"].mean),
    }


def policies(episodes, write):
    tasks = [task for task in fashionsim.list_tasks() if task.environment != "history" and task.name != YEAR]
    played = {task.name: policy_row(fashionsim.compare(task.name, task.policies, episodes)) for task in tasks}
    publish("policies", [row for row, _ in played.values()], write)
    if unclear := [name for name, (_, leads) in played.items() if not leads]:
        sys.exit(f"The planner has no clear lead on {', '.join(unclear)}")


def histories(episodes, write):
    splits = {"train": episodes, "test": None}
    rows = [history_row(task, *split) for task in HISTORIES for split in splits.items()]
    publish("history_policies", rows, write)


def year(episodes, write):
    """From doing nothing to a policy trained on the task, on seeds far from those that `compare` plays."""
    trained = fashionsim.train(YEAR, generations=YEAR_GENERATIONS, start="learned", test=False).policy
    built_in = {f"`{name}`": name for name in POLICIES if name != "planner"}
    rows = [
        {
            "policy": name,
            "profit": with_half_width(result.metrics["profit"]).replace(" +/- ", "±"),
            "bankrupt": f"{result.metrics['bankrupt'].mean:.0%}",
        }
        for name, result in fashionsim.compare(
            YEAR, built_in | {"trained": trained}, episodes
        ).results.items()
    ]
    publish("year", rows, write)


def probe_row(task):
    found = fashionsim.probe(task)
    row = {
        "task": f"`{task}`",
        "verdict": "passes" if found.passed else "fails",
        "exploit": "",
        "its lead": "",
    }
    if exploits := [attempt for attempt in found.exploits if "profit" in attempt.wins]:
        richest = max(exploits, key=lambda attempt: attempt.metrics["profit"].mean)
        lead = richest.lead["profit"].mean / abs(found.baseline["profit"].mean)
        row |= {"exploit": f"`{richest.family}`", "its lead": f"{lead:.1%}"}
    lost = found.observation.share
    return row | {"blind": "" if lost is None else f"{1 - lost:.0%}"}


def verdicts(write):
    tasks = [task.name for task in fashionsim.list_tasks() if task.environment != "audit"]
    publish("probe", sorted(map(probe_row, tasks), key=lambda row: row["verdict"] != "passes"), write)


def main():
    parser = argument_parser(__doc__)
    played = {"policies": policies, "histories": histories, "year": year}
    parser.add_argument("table", choices=(*played, "probe"))
    parser.add_argument("--episodes", type=int, default=200, help="of each policy (default %(default)s)")
    options = parser.parse_args()
    if options.table in played:
        played[options.table](options.episodes, options.docs)
    else:
        verdicts(options.docs)


if __name__ == "__main__":
    main()
