"""Every built-in policy on every bundled task: `python -m bench.scoreboard [--write]`.

It exits with status 1 if the planner's lead over the best rule of thumb is not clear on some task.
"""

import argparse
import re
import sys
import time
from pathlib import Path

import fashionsim
from fashionsim.evaluation.compare import Comparison
from fashionsim.evaluation.summary import interval, with_reach

PAGE = Path(__file__).parents[1] / "docs" / "policies.md"
START, END = "<!-- scoreboard -->", "<!-- /scoreboard -->"
POLICIES = ("pass", "random", "heuristic", "trend", "learned", "planner")
COVERS = [f"cover:{days}" for days in range(1, 121)]
HISTORIES = "On the histories, against the best of `cover:1` to `cover:120`, picked with hindsight:"


def row(table: Comparison) -> tuple[list[str], bool]:
    """A task's cells, and whether the planner, if it played, leads clearly."""
    means = {name: result.metrics[table.headline] for name, result in table.results.items()}
    cells = [f"`{table.task}`", table.headline]
    cells += [with_reach(means[name]).replace("+/-", "±") if name in means else "" for name in POLICIES]
    if "planner" not in means:
        return [*cells, ""], True
    best = max(
        (name for name in means if name not in ("learned", "planner")), key=lambda name: means[name].mean
    )
    lead = table.difference("planner", best).metrics["profit"]
    return [*cells, interval(lead)], lead.excludes_zero and lead.mean > 0


def histories(episodes: int) -> list[list[str]]:
    lines = [
        ["Task", "Split", "Best `cover:N`", "Its profit", "`heuristic`", "Its lead", "`bound`"],
        ["---"] * 3 + ["--:"] * 4,
    ]
    for task in ("supermarket", "drugstore", "supermarket-unreliable", "drugstore-unreliable"):
        for split, count in (("train", episodes), ("test", None)):
            table = fashionsim.compare(task, [*COVERS, "heuristic"], count, split=split)
            means = {name: result.metrics["profit"].mean for name, result in table.results.items()}
            best, bound = max(COVERS, key=means.__getitem__), table.results["heuristic"].metrics["bound"].mean
            lead = interval(table.difference("heuristic", best).metrics["profit"])
            profits = (f"{means[name]:,.0f}" for name in (best, "heuristic"))
            lines.append([f"`{task}`", split, f"`{best}`", *profits, lead, f"{bound:,.0f}"])
    return lines


def markdown(lines: list[list[str]]) -> list[str]:
    return [f"| {' | '.join(cells)} |" for cells in lines]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--write", action="store_true", help="replace the table in docs/policies.md")
    options = parser.parse_args()
    header = ["Task", "Figure", *(f"`{name}`" for name in POLICIES), "Planner's lead"]
    lines, clear = [header, ["---"] * 2 + ["--:"] * (len(header) - 2)], True
    for task in fashionsim.list_tasks():
        if task.environment == "history":
            continue
        start = time.process_time()
        cells, leads = row(fashionsim.compare(task.name, task.policies, options.episodes))
        print(f"{task.name}: {time.process_time() - start:.0f} s of CPU", file=sys.stderr)
        lines.append(cells)
        clear &= leads
    usual = ",".join(name for name in POLICIES if name != "trend")
    command = f"fashionsim compare TASK --policies {usual} --episodes {options.episodes}"
    text = "\n".join(
        [
            "```",
            command,
            "```",
            "",
            *markdown(lines),
            "",
            HISTORIES,
            "",
            *markdown(histories(options.episodes)),
        ]
    )
    print(text)
    if options.write:
        page = PAGE.read_text(encoding="utf-8")
        page = re.sub(f"{START}.*{END}", lambda _: f"{START}\n{text}\n{END}", page, flags=re.DOTALL)
        PAGE.write_text(page, encoding="utf-8")
    return 0 if clear else 1


if __name__ == "__main__":
    sys.exit(main())
