"""Numbers and dates as people and spreadsheets write them. A time or a time zone never changes the day."""

import datetime
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Literal

from fashionsim.core.errors import quoted

_MAX_LENGTH = 64
_CURRENCY = (
    r"(?:[₹₨$€£¥₩₽₫฿₱₺₦]|(?:us|au?|ca?|nz|r|s|hk|nt|mx)\$|(?:rs|kr|rp)\.?|rm|zł|kč|inr|usd|eur|gbp|chf|cad|aud"
    r"|sek|nok|dkk|idr|vnd|thb|myr|php|sgd|jpy|brl|mxn)"
)
CURRENCY = re.compile(rf"(?<![a-z]){_CURRENCY}|/-", re.IGNORECASE)
_FORMATTED_NUMBER = re.compile(
    rf"(?P<sign>[-+]?)\s*{_CURRENCY}?\s*(?P<inner_sign>-?)(?P<open>\(?)\s*{_CURRENCY}?\s*"
    r"(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?[.]?)(?P<exponent>e[-+]?\d+)?"
    # Ledgers write -46 as `46-`, and price lists write 46 as `46,-`.
    rf"(?:(?<=\d)(?P<last_sign>-)|[.,]-)?\s*(?:{_CURRENCY}|/-)?\s*(?P<close>\)?)",
    re.IGNORECASE,
)
# Thousands, or the Indian lakhs and crores, with one separator throughout.
_GROUPED = re.compile(r"[1-9]\d{0,2}(\D)\d{3}(?:\1\d{3})*|[1-9]\d?(\D)(?:\d\d\2)+\d{3}")
_MAY_BE_GROUPED = re.compile(r"(?<!\d)[1-9]\d{0,2}[.,]\d{3}(?!\d)")
_SAMPLE_CELLS, _MIN_DECIMAL_COMMAS = 5_000, 3
_MARKS = ".,"
_PLAIN_SIGNS = str.maketrans("−–\uff0d\uff0e\uff0c", "---.,")
"""Minus signs, and the full-width marks of East Asian keyboards."""


class StoredNumber(str):
    """A workbook's numeric cell. Python wrote its text, so its decimal mark is always a point."""


class StoredMoney(StoredNumber):
    """A numeric cell that the workbook formats with a currency."""


def shown_as(cell: str) -> Literal["money", "percentage"] | None:
    if "%" in cell:
        return "percentage"
    return "money" if isinstance(cell, StoredMoney) or CURRENCY.search(cell) else None


def is_number(text: str) -> bool:
    """Whether the text is a number under either decimal mark."""
    return bool(number_readings(text.strip()))


class NumberReader:
    """Reads the numbers of one file. Only `1,200` and `1.200` need the delimiter or the other cells.

    Attributes:
        mark: The decimal mark, if the caller knows it.
        infer_mark: Asked once for the decimal mark, when a cell such as `46.000` is met. It may answer None.
        remedy: What a message advises if nothing settles that mark.
    """

    def __init__(self, delimiter: str, cells: Callable[[], Iterable[str]]) -> None:
        self._delimiter = delimiter
        self._cells = cells
        self.mark: str | None = None
        self.infer_mark: Callable[[], str | None] | None = None
        self.remedy = "write it without grouping, or with other than three decimals"

    def read(self, text: str) -> float:
        """A finite number. Raises `ValueError` with the cause."""
        if self.infer_mark and _MAY_BE_GROUPED.search(text) and not isinstance(text, StoredNumber):
            self.mark, self.infer_mark = self.infer_mark(), None
        has_point = text.replace(".", "", 1).isdecimal() and self.mark != "," and self._has_points
        if text.isdecimal() or has_point or isinstance(text, StoredNumber):
            value = float(text)
        else:
            value = self._choose(text, number_readings(text))
        if not math.isfinite(value):
            raise ValueError(f"{quoted(text)} is too large")
        return value

    def _choose(self, text: str, readings: dict[str, float]) -> float:
        if not readings:
            raise ValueError(f"{quoted(text)} is not a number")
        if self.mark is not None and self.mark in readings:
            return readings[self.mark]
        if self._has_points:
            if "." not in readings:
                raise ValueError(
                    f"{quoted(text)} is unclear: in a comma-separated file a comma groups digits,"
                    f" so write {readings[',']:.15g} if that is meant"
                )
            return readings["."]
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        marks = self._decimal_marks
        if self._delimiter == ";" and "," in text:
            marks = {","} if marks != {"."} else set()
        if len(marks) != 1:
            small, large = sorted(readings.values(), key=abs)
            raise ValueError(f"{quoted(text)} could be {small:g} or {large:g}: {self.remedy}")
        return readings[next(iter(marks))]

    def decimal_mark(self) -> str:
        """The decimal mark with which to add numbers to this file."""
        if not self._delimiter or self._has_points:
            return "."
        marks = self._decimal_marks
        return "," if marks == {","} or (self._delimiter == ";" and not marks) else "."

    @cached_property
    def _has_points(self) -> bool:
        """A comma-separated file has decimal points, unless its first cells show commas again and again."""
        if self._delimiter != ",":
            return False
        cells = {cell for cell in islice(self._cells(), _SAMPLE_CELLS) if not cell.endswith(".0")}
        marks = list(unambiguous_marks(cells)) if any("," in cell for cell in cells) else []
        return "." in marks or len(marks) < _MIN_DECIMAL_COMMAS

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return set(unambiguous_marks(self._cells()))


def unambiguous_marks(cells: Iterable[str]) -> Iterator[str]:
    """The decimal mark of each cell that can be read in one way only."""
    for cell in cells:
        if ("." in cell or "," in cell) and not isinstance(cell, StoredNumber):
            readings = number_readings(cell.strip())
            if len(readings) == 1:
                yield from readings


def number_readings(text: str) -> dict[str, float]:
    """The value under each decimal mark that makes sense of the text."""
    match = len(text) <= _MAX_LENGTH and _FORMATTED_NUMBER.fullmatch(
        text.removeprefix("'").translate(_PLAIN_SIGNS)
    )
    if not match:
        return {}
    signs = match["sign"] + match["inner_sign"] + match["open"] + (match["last_sign"] or "")
    if len(signs) > 1 or bool(match["open"]) != bool(match["close"]):
        return {}
    readings = {}
    for mark in _MARKS:
        whole, _, fraction = match["digits"].partition(mark)
        if (f"0{whole}".isdecimal() or _GROUPED.fullmatch(whole)) and f"0{fraction}".isdecimal():
            value = float(f"0{''.join(filter(str.isdecimal, whole))}.{fraction}{match['exponent'] or ''}")
            readings[mark] = 0.0 - value if signs in ("-", "(") else value
    return readings


DateOrder = Literal["day", "month"]
"""Which comes first in `03/04/2024`."""
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:letters]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for letters in (3, 4, 9)
}
_SEPARATOR = r"[-/.,\s年月년월]+"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*{_SEPARATOR})?"
    rf"(?:(\d{{4}})(\d\d)(\d\d)|(\d{{1,4}}|[a-z]+)(?:st|nd|rd|th)?{_SEPARATOR}(?:of )?"
    rf"(\d{{1,2}}|[a-z]+)(?:st|nd|rd|th)?{_SEPARATOR}(\d{{1,4}})[.日일]?)"
    r"(?:(?:t|,?\s+(?:at )?)\d\d?(?:[:.]\d\d|\d{4}|\s?[ap]m)[\w\s:.,+/()-]*|z)?",
    re.ASCII,
)
_DAY_NUMBER = re.compile(r"[2-6]\d{4}(?:[.,]\d+)?")
_TIME = re.compile(r"(?<![\d:+-])(\d\d?):(\d\d)(?::(\d\d))?(?:[.,]\d+)?\s?(?:([ap])\.?m)?", re.IGNORECASE)


class StoredDate(str):
    """A workbook's date cell, in ISO form."""


class UnsettledDates(ValueError):
    """The column as a whole cannot be trusted to show whether the day or the month comes first."""


class UnknownOrder(UnsettledDates):
    """No date in the column shows whether the day or the month comes first."""


class DateReader:
    """Reads the dates of one column. Only `03/04/2024` needs `order` or the other cells."""

    def __init__(
        self, cells: Callable[[], Iterable[str]], order: DateOrder | None, in_workbook: bool
    ) -> None:
        self._cells = cells
        self._given = order
        self._in_workbook = in_workbook
        self.order_used: DateOrder | None = None
        self.fallback: DateOrder | None = None
        """The order to use if the column does not show its own."""

    def read(self, text: str) -> datetime.date:
        """Raises `ValueError` with the cause."""
        readings = _date_readings(text)
        if None in readings:
            return readings[None]
        if not readings:
            if _DAY_NUMBER.fullmatch(text):
                raise ValueError(f"{quoted(text)} is a spreadsheet's day number: format the column as dates")
            raise ValueError(f"{quoted(text)} is not a date: write it as YYYY-MM-DD")
        if len(readings) == 1 and self._in_workbook and self._is_half_converted:
            raise UnsettledDates(
                f"{quoted(text)} is text among date cells, so the spreadsheet has probably swapped day and"
                " month in those: use the CSV file that it was made from, or write them all as YYYY-MM-DD"
            )
        if len(readings) > 1 and readings["day"] == readings["month"]:
            return readings["day"]
        order, evidence = (self._given, None) if self._given else self._shown_order
        order = self.order_used = order or self.fallback
        if order is None:
            raise UnknownOrder(
                f"{quoted(text)} could be day or month first, and no date in the column shows which:"
                " write them as YYYY-MM-DD"
            )
        if order not in readings:
            like = f", like {quoted(evidence)} in the same column" if evidence else ""
            raise ValueError(f"{quoted(text)} is not a date with the {order} first{like}")
        return readings[order]

    def order_for(self, expected: Collection[datetime.date]) -> DateOrder | None:
        """The order under which the column has one of those dates, if only one does."""
        readings = (_date_readings(cell.strip()) for cell in set(self._cells()))
        orders = {order for each in readings for order, date in each.items() if order and date in expected}
        return orders.pop() if len(orders) == 1 else None

    @cached_property
    def _is_half_converted(self) -> bool:
        """A spreadsheet that expects the other order converts only the dates up to the 12th."""
        days = [int(cell[8:10]) for cell in self._cells() if isinstance(cell, StoredDate)]
        return bool(days) and max(days) <= 12

    @cached_property
    def _shown_order(self) -> tuple[DateOrder | None, str | None]:
        """The order of the first unambiguous cell, and that cell. A later one that disagrees is refused."""
        for cell in self._cells():
            readings = _date_readings(cell.strip())
            if len(readings) == 1 and None not in readings:
                return next(iter(readings)), cell
        return None, None


def is_date(text: str) -> bool:
    """Whether the text is a date with either the day or the month first."""
    return bool(_date_readings(text))


def split_time(text: str) -> tuple[str, int]:
    """What comes before the time of day, and that time in seconds; 0 if there is none."""
    found = _TIME.search(text)
    if not found:
        return text, 0
    hour, minute, second, half = found.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half in "pP")
    return text[: found.start()], min(3600 * hours + 60 * int(minute) + int(second), 86_399)


def _date_readings(text: str) -> dict[DateOrder | None, datetime.date]:
    """The date under each order that makes sense of the text; under None if it needs no order."""
    match = len(text) <= _MAX_LENGTH and _DATE.fullmatch(" ".join(text.lower().removeprefix("'").split()))
    if not match:
        return {}
    first, second, last = filter(None, match.groups())
    ways: dict[DateOrder | None, tuple[str, str, str]]
    if first.isalpha():
        ways = {None: (last, first, second)}
    elif len(first) == 4:
        ways = {None: (first, second, last)}
    elif second.isalpha():
        ways = {None: (last, second, first)}
    else:
        ways = {"day": (last, second, first), "month": (last, first, second)}
    return {order: date for order, parts in ways.items() if (date := _date(*parts))}


def _date(year: str, month: str, day: str) -> datetime.date | None:
    if len(year) not in (2, 4):
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return datetime.date(century + int(year), _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None
