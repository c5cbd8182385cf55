"""Print a benchmark's rows as a Markdown table, and write it into docs/results.md.

A row is a dict from a heading to a string or a number. Each table of the page stands between
`<!--NAME-->` and `<!--end-->`, and everything else on it is written by hand.
"""

import argparse
import re
import statistics
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "results.md"


def argument_parser(description):
    """A parser that has the `--docs` flag."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--docs", action="store_true", help="also rewrite the tables of docs/results.md")
    return parser


def publish(name, rows, write=False, page=PAGE):
    """Print the table. With `write`, also replace the table of that name in the page."""
    table = markdown(rows)
    print(f"\n## {name}\n\n{table}", flush=True)
    if write:
        marked = re.compile(rf"<!--{re.escape(name)}-->.*?<!--end-->", re.DOTALL)
        section = f"<!--{name}-->\n\n{table}\n\n<!--end-->"
        text, found = marked.subn(lambda _: section, page.read_text(encoding="utf-8"))
        if found != 1:
            raise ValueError(f"{page} needs one <!--{name}--> marker, and has {found}")
        page.write_text(text, encoding="utf-8")


def markdown(rows):
    """A table with a column for each heading that any row has. Columns of figures are aligned right."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    body = [[_cell(row.get(heading, "")) for heading in headings] for row in rows]
    of_figures = [all(re.match(r"[-+]?\d|$", cell) for cell in column) for column in zip(*body, strict=True)]
    rule = "|".join("--:" if figures else "---" for figures in of_figures)
    header, *lines = (f"|{' |'.join(cells)}|" for cells in (headings, *body))
    return "\n".join([header, f"|{rule}|", *lines])


def median_and_range(values, form=",.0f"):
    return f"{statistics.median(values):{form}} ({min(values):{form}}–{max(values):{form}})"


def _cell(value):
    """A float is a timing, whose noise allows at most three significant figures."""
    if isinstance(value, float):
        return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.{1 if value >= 10 else 2}f}"
    return value if isinstance(value, str) else f"{value:,}"
