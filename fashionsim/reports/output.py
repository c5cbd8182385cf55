"""What commands write for people: self-contained HTML pages, CSV for spreadsheets, and text tables."""

import csv
import errno
import html
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from fashionsim import __version__
from fashionsim.core.errors import InputError
from fashionsim.io.saving import FilePath, replacing_text, write_text

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # full-width forms too
_STYLE = """
:root { --ink: #1c2330; --muted: #5d6779; --line: #e2e6ee; --accent: #2456c9;
  --good: #14784a; --bad: #b3261e; }
* { box-sizing: border-box; }
body { margin: 0; background: #f5f6fa; color: var(--ink);
  font: 15px/1.55 system-ui, -apple-system, "Segoe UI", Roboto, sans-serif; }
main, footer { max-width: 1080px; margin: 0 auto; padding: 32px 20px 0; overflow-wrap: break-word; }
footer { padding: 12px 20px 32px; color: var(--muted); font-size: 13px; }
h1 { margin: 0 0 8px; font-size: 28px; line-height: 1.25; letter-spacing: -0.01em; }
h2 { margin: 28px 0 8px; font-size: 18px; }
a { color: var(--accent); }
code { padding: 1px 5px; border-radius: 4px; background: #e9ecf3;
  font: 13px ui-monospace, Consolas, monospace; }
section, .tile { padding: 18px 20px; border: 1px solid var(--line); border-radius: 10px; background: #fff; }
section { margin: 16px 0; overflow-x: auto; }
section > h2:first-child { margin-top: 0; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 7px 10px; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
th { color: var(--muted); font-size: 13px; font-weight: 600; }
tbody tr:last-child td { border-bottom: 0; }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(170px, 1fr));
  gap: 12px; margin: 16px 0; }
.tile { color: var(--muted); }
.tile b { display: block; color: var(--ink); font-size: 26px; line-height: 1.3; }
.lead { margin: 12px 0 4px; font-size: 19px; line-height: 1.4; }
.picker { display: flex; flex-wrap: wrap; gap: 8px; }
.picker > * { min-width: 0; max-width: 100%; padding: 6px 8px; font: inherit; }
.num { text-align: right; white-space: nowrap; }
.num + :is(td, th):not(.num):last-child { min-width: 13em; padding-left: 24px; }
.muted { color: var(--muted); }
.good { color: var(--good); }
.bad { color: var(--bad); }
@media screen and (max-width: 640px) {
  .cards thead, .cards td:empty { display: none; }
  .cards tr { display: grid; grid-template-columns: 1fr 1fr; padding: 8px 0; }
  .cards tr + tr { border-top: 1px solid var(--line); }
  .cards tr td[data-name] { border: 0; padding: 1px 0; text-align: left; min-width: 0; }
  .cards td:not(.num) { grid-column: 1 / -1; }
  .cards td:first-child { font-weight: 600; }
  .cards td.num::before { content: attr(data-name) " "; opacity: 0.65; }
}
@media print { body { background: #fff; } section { overflow: visible; }
  tr, section:has(.js-plotly-plot) { break-inside: avoid; } }
"""


def page(title: str, body_html: str) -> str:
    """A whole page that fetches nothing, headed by `title`. Escaping `body_html` is the caller's job.

    A `<section>` is a card. The classes are `num`, `muted`, `good`, `bad`, and `tiles` around
    `<div class="tile"><b>figure</b>label</div>`.
    """
    heading = html.escape(title)
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<link rel="icon" href="data:,">\n<title>{heading}</title>\n<style>{_STYLE}</style>\n</head>\n'
        f"<body>\n<main>\n<h1>{heading}</h1>\n{body_html}\n</main>\n"
        f"<footer>Made by fashionsim {__version__}</footer>\n</body>\n</html>\n"
    )


def write_page(path: FilePath, title: str, body_html: str) -> None:
    write_text(path, page(title, body_html))


def section(title: str, note_html: str, content_html: str) -> str:
    return f'<section><h2>{html.escape(title)}</h2><p class="muted">{note_html}</p>{content_html}</section>'


def html_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], numbers: Sequence[int], cards: bool = False
) -> str:
    """Every cell is text. The columns in `numbers` are set to the right. `cards` stacks rows on a phone."""
    names = [f' data-name="{html.escape(name)}"' * cards for name in header]

    def line(cells: Sequence[str], tag: str) -> str:
        styles = (' class="num"' * (column in numbers) + names[column] for column in range(len(cells)))
        return "".join(
            f"<{tag}{style}>{html.escape(cell)}</{tag}>" for style, cell in zip(styles, cells, strict=True)
        )

    body = "".join(f"<tr>{line(row, 'td')}</tr>" for row in rows)
    kind = ' class="cards"' * cards
    return f"<table{kind}><thead><tr>{line(header, 'th')}</tr></thead><tbody>{body}</tbody></table>"


def write_csv(path: FilePath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write UTF-8 with the mark that Excel looks for. Pass numbers as numbers.

    Text that a spreadsheet would run as a formula gains a leading apostrophe.
    """
    with replacing_text(path, "utf-8-sig") as file:
        # Quoted text stays in one cell where the spreadsheet's separator is a semicolon.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]], align: str = "") -> str:
    """`align` has `<` or `>` for each column, and is `<` for those that it leaves out."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(align.ljust(len(header), "<"), widths, strict=False)]
    lines = (header, ["-" * width for width in widths], *rows)
    return "\n".join("  ".join(map(format, line, formats)).rstrip() for line in lines)


def check_outputs(*paths: FilePath | None, inputs: Iterable[FilePath] = ()) -> None:
    """Refuse, before any long work, paths that cannot be written or that would overwrite an input."""
    problems, seen = [], set()
    sources = {os.path.realpath(source) for source in inputs}
    for path in (Path(path) for path in paths if path is not None):
        real = os.path.realpath(path)
        if real in sources:
            problems.append(f"{path} is an input: choose another path to write to")
        elif real in seen:
            problems.append(f"{path} is given for two outputs: choose a path for each")
        elif path.is_dir():
            problems.append(f"{path} is a folder: give a file name")
        elif not path.parent.is_dir():
            problems.append(f"{path} cannot be written: there is no folder {path.parent}")
        elif not os.access(path if path.exists() else path.parent, os.W_OK):
            problems.append(f"{path} cannot be written: {os.strerror(errno.EACCES).lower()}")
        seen.add(real)
    if problems:
        raise InputError(*problems)


def _inert(cell: object) -> object:
    risky = isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell[:1] in ("\t", "\r"))
    return f"'{cell}" if risky else cell
