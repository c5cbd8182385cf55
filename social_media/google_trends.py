"""Reads a Google Trends "Interest over time" export into a daily curve for each topic."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from functools import lru_cache
from itertools import cycle, pairwise
from pathlib import Path

import numpy as np

from fashionsim.core.errors import InputError, Problems, did_you_mean, quoted
from fashionsim.io.files import MB
from fashionsim.io.sheets import read_sheet
from fashionsim.io.tables import Table, TableRow, fold, is_units_row
from fashionsim.kernels.store.limits import HISTORY_DAYS
from fashionsim.social_media.settings import Replay

MAX_BYTES = 2 * MB
MAX_DATES = 20_000
"""This bounds both the rows and the days from the first date to the last."""
MAX_SERIES = 100

_DATE = "date"
_PARTIAL_FLAG = "ispartial"
"""A column of True and False that the pytrends library adds."""
_ISO = "%Y-%m-%d"
_YEAR = "%Y"
# Google writes the first two and the last; the rest are what spreadsheets turn them into.
_DATE_FORMATS = (
    *(_ISO, "%Y-%m", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y"),
    *("%d-%b-%Y", "%d-%b-%y", "%b-%d-%Y", "%d-%B-%Y", "%B-%d-%Y", "%b-%y", "%b-%Y", "%B-%Y", _YEAR),
)
_MIDNIGHT = re.compile(r"[T ]0?0:00(:00(\.0+)?)?(Z|\+00:00)?$")
_SEPARATORS = re.compile(r"[-/.,\s]+")
_HOURLY = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d")
_BELOW_ONE = re.compile(r"<\s*1")
_REGION = re.compile(r"\s*[:\uff1a]\s*[(\uff08].*[)\uff09]$")


def load_replay(
    path: str | os.PathLike[str], topics: Sequence[str], chosen: Mapping[str, str] | None = None
) -> Replay:
    """Read an export and pair its series with `topics`. Raises `InputError`.

    `chosen` names the series of some topics. Without it, a series goes to the topic of the same name, and if
    none matches, the series are assigned to the topics in order.
    """
    series = read_series(path)
    warnings: list[str] = []
    if chosen:
        pairs = _chosen_pairs(chosen, topics, list(series), str(path))
    elif pairs := {topic: name for topic in topics if (name := _find_series(topic, list(series)))}:
        unused = [name for name in series if name not in pairs.values()]
        warnings += [f"{path}: series {quoted(name)} matches no topic, and is not used" for name in unused]
    else:
        pairs = dict(zip(topics, cycle(series)))
        warnings.append(
            f"{path}: no series is named after a topic, so they were dealt out over the topics in order;"
            " pair them yourself in [social.replay_topics]"
        )
    used = dict.fromkeys(pairs.values())
    if flat := [name for name in used if not any(series[name])]:
        raise InputError(*(f"{path}, column {name}: is 0 on every date, so it has no trend" for name in flat))
    scaled = {name: tuple((np.array(series[name]) / max(series[name])).tolist()) for name in used}
    curves = {topic: scaled[name] for topic, name in pairs.items()}
    # Not validated, which would copy the curves that topics share.
    return Replay.model_construct(curves=curves, warnings=tuple(warnings), source=Path(path).absolute())


def coverage_problem(replay: Replay, horizon_days: int, lag_days: int) -> str | None:
    """Say why the curves are too short for a season, or return None if they are long enough."""
    needed = HISTORY_DAYS + horizon_days + lag_days
    days = min(map(len, replay.curves.values()), default=needed)
    if days >= needed:
        return None
    return (
        f"covers {days} days, but the season needs {needed} ({HISTORY_DAYS} of history, {horizon_days} of"
        f" horizon and {lag_days} of lag): export a longer period"
    )


def read_series(path: str | os.PathLike[str]) -> dict[str, list[float]]:
    """Return each series under its heading, interpolated to one value a day."""
    table = _read(path)
    rows = [row for row in table.rows if not _is_footnote(row, table)]
    names = [name for name in table.headings if name != _DATE]
    values = [[_interest(row, name) for name in names] for row in rows]
    days = _days(rows, table)
    table.problems.raise_any()
    if max(days) - min(days) >= MAX_DATES:
        raise InputError(f"{path}: spans more than the limit of {MAX_DATES:,} days")
    order = np.argsort(days)
    known, every_day = np.array(days)[order], np.arange(min(days), max(days) + 1)
    columns = np.array(values)[order].T
    return {
        name: np.interp(every_day, known, column).tolist()
        for name, column in zip(names, columns, strict=True)
    }


def _read(path: str | os.PathLike[str]) -> Table:
    # Headings are in the user's language, so the header is known only as the row above the first date.
    sheet = read_sheet(
        path, lambda cells: _date_column(cells) is not None, 1, max_bytes=MAX_BYTES, max_rows=MAX_DATES
    )
    first = sheet.lines[sheet.best][1]
    column = _date_column(first)
    header = sheet.best - 1
    # A row above it with a wrong date or number must not pass for the header.
    while column is not None and header >= 0 and _looks_dated(sheet.lines[header][1], column):
        header -= 1
    if header > 0 and is_units_row(sheet.lines[header][1]) and _has_several_cells(sheet.lines[header - 1][1]):
        header -= 1
    if column is None or header < 0:
        raise InputError(
            f"{path}: is not a Google Trends export, which has a header and then a date and numbers on each"
            ' row: download the "Interest over time" chart as CSV'
        )
    line, headings = sheet.lines[header]
    series = [
        (" ".join(text.split()), at)
        for at, text in enumerate(headings)
        if at != column and text.strip() and fold(text) != _PARTIAL_FLAG
    ]
    if not 1 <= len(series) <= MAX_SERIES or column >= len(headings):
        raise InputError(f"{path}, row {line}: the header should name the dates and 1 to {MAX_SERIES} series")
    positions = {_DATE: column, **dict(series)}
    if len(positions) <= len(series):
        raise InputError(f"{path}, row {line}: two columns have the same heading")
    return Table(sheet, header, positions, Problems())


def _date_column(cells: list[str]) -> int | None:
    """Return the column of the date in a row that has a date and a number, and otherwise None."""
    if not any(
        (cell.strip()[:1].isdigit() and not _is_date(cell)) or "<" in cell for cell in cells[:MAX_SERIES]
    ):
        return None
    return next((at for at, cell in enumerate(cells[:MAX_SERIES]) if _is_date(cell)), None)


def _has_several_cells(cells: list[str]) -> bool:
    """Tell a header from the one-cell title that Google puts above it."""
    return sum(bool(cell.strip()) for cell in cells) > 1


def _looks_dated(cells: list[str], column: int) -> bool:
    """Whether the cell in `column` is a date, even a malformed one."""
    return any(text.strip()[:1].isdigit() or _is_date(text) for text in cells[column : column + 1])


def _is_date(text: str) -> bool:
    return bool(_HOURLY.match(text)) or any(_parse(text[:40], form) for form in _DATE_FORMATS)


def _is_footnote(row: TableRow, table: Table) -> bool:
    """Whether this is a last row that holds only words, such as a credit."""
    cells = [text for name in table.headings if (text := row.text(name))]
    return row is table.rows[-1] and len(cells) == 1 and cells[0][:1].isalpha() and not _is_date(cells[0])


@lru_cache(maxsize=4096)
def _parse(text: str, form: str) -> date | None:
    if form == _YEAR and not text.strip().startswith(("19", "20")):
        return None
    try:
        return datetime.strptime(_SEPARATORS.sub("-", _MIDNIGHT.sub("", text.strip())), form).date()
    except ValueError:
        return None


def _days(rows: list[TableRow], table: Table) -> list[int]:
    """Return each row's day number. Day and month are told apart by which reading is evenly spaced."""
    texts = [row.text(_DATE) for row in rows]
    if any(_HOURLY.match(text) and not _MIDNIGHT.search(text) for text in texts):
        raise InputError(f"{table.name}: has hourly rows: export several months or more, which come by day")
    first = next(filter(_is_date, texts), "")
    forms = [form for form in _DATE_FORMATS if _parse(first, form)] or [_ISO]
    readings = [[_parse(text[:40], form) for text in texts] for form in forms]
    faults = [_date_problems(rows, dates) for dates in readings]
    dates, fewest = min(zip(readings, faults, strict=True), key=lambda pair: len(pair[1]))
    if any(not found and other != dates for other, found in zip(readings, faults, strict=True)):
        fewest = [(rows[0], f"{quoted(texts[0])} could be day or month first: write dates as YYYY-MM-DD")]
    for row, cause in fewest:
        row.complain(_DATE, cause)
    return [day.toordinal() for day in dates if day]


def _date_problems(rows: list[TableRow], dates: list[date | None]) -> list[tuple[TableRow, str]]:
    read = sorted(((day, row) for day, row in zip(dates, rows, strict=True) if day), key=lambda pair: pair[0])
    if len(read) < len(rows):
        unread = (row for day, row in zip(dates, rows, strict=True) if not day)
        return [(row, f"{quoted(row.text(_DATE))} is not a date like the others") for row in unread]
    steps = [(_step(earlier, later), earlier, row) for (earlier, _), (later, row) in pairwise(read)]
    counts = Counter(step for step, _, _ in steps if step)
    usual = max(counts, key=counts.__getitem__, default="day, week, month or year")
    return [(row, f"should be one {usual} after {earlier}") for step, earlier, row in steps if step != usual]


def _step(earlier: date, later: date) -> str | None:
    days = (later - earlier).days
    return {1: "day", 7: "week", 365: "year", 366: "year"}.get(days, "month" if 28 <= days <= 31 else None)


def _interest(row: TableRow, name: str) -> float:
    return 0.5 if _BELOW_ONE.fullmatch(row.text(name)) else row.number(name, 0, 100)


def _find_series(wanted: str, names: list[str]) -> str | None:
    """Find the series with this heading, or else with this search term: `denim` in `denim: (India)`."""
    exact = [name for name in names if name == wanted]
    alike = [name for name in names if fold(wanted) in (fold(name), fold(_REGION.sub("", name)))]
    return next(iter(exact + alike), None)


def _chosen_pairs(
    chosen: Mapping[str, str], topics: Sequence[str], names: list[str], source: str
) -> dict[str, str]:
    problems, pairs = Problems(), {}
    for topic, wanted in chosen.items():
        if topic not in topics:
            problems.add(
                f"social.replay_topics: {quoted(topic)} is not a category of the market file"
                + did_you_mean(topic, topics)
            )
        if name := _find_series(wanted, names):
            pairs[topic] = name
        else:
            has = ", ".join(map(quoted, names))
            problems.add(f"social.replay_topics: {source} has no series {quoted(wanted)}; it has {has}")
    problems.raise_any()
    return pairs
