"""Plain output: CSV for spreadsheets, text tables, and a check of the paths that a command writes."""

import csv
import errno
import io
import os
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

from fashionsim.core.errors import InputError
from fashionsim.io.saving import FilePath, replacing_text

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # full-width forms too


def write_csv(path: FilePath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write UTF-8 with the byte order mark that Excel needs. Pass numbers as numbers.

    Text that a spreadsheet would run as a formula gains a leading apostrophe.
    """
    with replacing_text(path, "utf-8-sig") as file:
        _write_rows(file, header, rows)


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """What `write_csv` would write, without the byte order mark."""
    text = io.StringIO(newline="")
    _write_rows(text, header, rows)
    return text.getvalue()


def _write_rows(file: IO[str], header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # Quoted text stays in one cell where the spreadsheet's separator is a semicolon.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_without_formula, header))
    writer.writerows(map(_without_formula, row) for row in rows)


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]], align: str = "") -> str:
    """A table in aligned columns. `align` has `<` or `>` for each column, and `<` is the default."""
    widths = [max(map(_width, column)) for column in zip(header, *rows, strict=True)]
    sides = align.ljust(len(header), "<")

    def padded(cell: str, side: str, width: int) -> str:
        return format(cell, f"{side}{width + len(cell) - _width(cell)}")

    lines = (header, ["-" * width for width in widths], *rows)
    return "\n".join("  ".join(map(padded, line, sides, widths)).rstrip() for line in lines)


def _width(text: str) -> int:
    """In a terminal's columns, of which a Chinese, Japanese or Korean letter takes two and an accent none."""
    if text.isascii():
        return len(text)
    letters = (letter for letter in text if unicodedata.category(letter) != "Mn")
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in letters)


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


def _without_formula(cell: object) -> object:
    risky = isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell[:1] in ("\t", "\r"))
    return f"'{cell}" if risky else cell
