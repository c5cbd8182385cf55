"""Reading the columns that say whether a row is a sale: its status, its type and its cancellation.

A value that is not known to be a sale or not is never guessed. Nor is an unread column passed over if it
looks as if it says so. Both become questions, each with the flag that answers it.
"""

import shlex
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionsim.core.errors import quoted
from fashionsim.core.wording import and_more, counted, listed
from fashionsim.history.scenario import Floats
from fashionsim.importing import vocabulary
from fashionsim.importing.exports import Export
from fashionsim.importing.headings import SALES
from fashionsim.importing.layout import Layout
from fashionsim.importing.request import Request
from fashionsim.importing.vocabulary import LineKind
from fashionsim.io.streams import ColumnReader, Rows
from fashionsim.io.tables import TableRow, flag_of, fold, is_nothing

_ROLES = ("status", "order_status", "type", "line_type", "cancelled", "voided", "refunded", "channel")
_OF_ORDER = ("order_status", "cancelled")
_MAX_VALUES = 12
"""A column with more distinct values than this is not taken for a status by its cells."""
_MAX_STATUSES, _USUAL_SHARE = 6, 0.5
"""If its words are unknown, it must have so few, and one of them on this share of the rows."""


class RowKinds(NamedTuple):
    of_line: Floats
    of_order: Floats
    """What the row says of its whole order, since an export may say that on one row only."""
    units: Floats
    """Negative for a return."""


class KindReader:
    """Gives each row its `LineKind`. `places` are the columns that the stream must have for that."""

    def __init__(self, export: Export, layout: Layout, request: Request) -> None:
        self._export = export
        self._keep, self._skip = ({*map(value_key, values)} for values in (request.keep, request.skip))
        self.places = {key: at for key, at in layout.roles.items() if _role(key) in _ROLES}
        if "returned" in layout.roles:  # a quantity also says how much of the line came back
            self.places.pop("refunded", None)
        self._has_status = any(_role(key) in ("status", "order_status") for key in self.places)
        self._tells_returns = _tells_returns(layout)
        suspects = _suspects(export, layout)
        self._unknown = [] if self._has_status or suspects else _unknown_words(export, layout)
        self.places |= {f"unread {at}": at for at in suspects}
        samples = {key: export.values(at) for key, at in self.places.items()}
        self._has_sales = {key: any(map(vocabulary.is_sale_type, cells)) for key, cells in samples.items()}
        self._has_sale_lines = "saleline" in map(fold, samples.get("line_type", ()))
        self._sign = -1 if _counts_sales_as_outflows(export, layout) else 1
        self._readers = {key: self._reader(key) for key in self.places}
        self._doubts: list[tuple[str, str]] = []
        self._doubtful_lines = Counter[int]()
        self._plain_lines = Counter[str]()
        self.keeps_refunded = "refunded" in self._keep

    def read(self, rows: Rows, units: Floats) -> RowKinds:
        read = {key: reader.read(rows) for key, reader in self._readers.items()}
        of_line, of_order, units = np.zeros(len(rows)), np.zeros(len(rows)), self._sign * units
        is_repayment = np.zeros(len(rows), np.bool_)
        for key in (key for key in read if _role(key) == "type"):
            # A status says that a sale was refunded, but a row whose type is a refund is the return itself.
            # So is a void of a negative quantity, which a till books against the line that it undoes.
            is_return = (read[key] == LineKind.REFUNDED) | (read[key] == LineKind.PARTLY_REFUNDED)
            is_return |= (read[key] == LineKind.VOIDED) & (units < 0)
            is_repayment |= is_return & ~(abs(units) > 0)
            units, read[key] = np.where(is_return, -abs(units), units), np.where(is_return, 0, read[key])
        for key, kinds in read.items():
            of_line = np.maximum(of_line, kinds)
            if key in _OF_ORDER:
                of_order = np.maximum(of_order, np.where(kinds >= LineKind.REFUNDED, kinds, 0))
        is_sale = (of_line < LineKind.REFUNDED) & (units > 0)
        for key, kinds in read.items():
            self._count_doubts(key, kinds[is_sale])
        if not self.keeps_refunded:
            of_line[is_repayment & (of_line <= LineKind.REFUNDED)] = LineKind.REPAYMENT
        of_line[np.isnan(units) & (of_line <= LineKind.REFUNDED)] = LineKind.NO_UNITS
        return RowKinds(of_line, of_order, units)

    def is_kept(self, text: str) -> bool:
        return value_key(text) in self._keep

    def questions(self) -> list[str]:
        """One for each column whose doubtful values are on some of the rows that would be sales."""
        # These cells are not shown, since nothing says that they are not people's names.
        questions = [
            f"{quoted(self._export.headings[at])} has a few unknown words, as a status would: add"
            f" {self._export.flag('status', at)} if it says which rows are sales, or"
            f" {self._export.flag('ignore', at)} if not"
            for at in self._unknown
        ]
        for key, at in self.places.items():
            lines = Counter[str]()
            for index, count in self._doubtful_lines.items():
                if self._doubts[index][0] == key:
                    lines[self._doubts[index][1]] += count
            values = [value for value, _ in lines.most_common()]
            if not values or (len(values) == 1 and not self._plain_lines[key] and _role(key) != "unread"):
                continue
            heading = quoted(self._export.headings[at])
            if _role(key) == "unread":
                role = "type" if self._has_sales[key] else "status"
                questions.append(
                    f"{heading} has {listed(values, 3)}, so some rows may not be sales: add"
                    f" {self._export.flag(role, at)} to go by it, or {self._export.flag('ignore', at)}"
                )
            else:
                shown = [f"{quoted(value)} on {counted(lines[value], 'line')}" for value in values]
                value = shlex.quote(values[0])
                questions.append(
                    f"{heading} has {and_more(shown, _MAX_VALUES)}: add --keep {value} if that is a sale, or"
                    f" --skip {value} if not{', and likewise for the others' * (len(values) > 1)}. To count"
                    f" them all, add {self._export.flag('ignore', at)}"
                )
        return questions

    def _reader(self, key: str) -> ColumnReader:
        return ColumnReader(key, lambda row: self._kind(row, key), np.float64)

    def _kind(self, row: TableRow, key: str) -> float:
        """A `LineKind`, or below 0 the number of a doubtful value."""
        text, role = row.text(key), _role(key)
        if role in ("cancelled", "voided"):
            return (LineKind.CANCELLED if role == "cancelled" else LineKind.VOIDED) * _is_marked(text)
        if is_nothing(text) or self.is_kept(text):
            return LineKind.SOLD
        if value_key(text) in self._skip:
            return LineKind.SKIPPED
        if role == "channel":
            return LineKind.SOLD
        kind: LineKind | None
        if role == "refunded":
            kind = LineKind.REFUNDED if flag_of(text) else vocabulary.kind_of_refund(text)
            kind = LineKind.PARTLY_REFUNDED if kind and self.keeps_refunded else kind
        elif role == "line_type":
            kind = vocabulary.kind_of_line_type(text, self._has_sale_lines)
            kind = kind or (LineKind.MOVEMENT if self._is_movement(key, text) else LineKind.SOLD)
        elif role == "unread":
            kind = None if self._is_doubtful(key, text) else LineKind.SOLD
        elif role == "type" and self._has_sales[key] and vocabulary.is_payment_event(text):
            kind = LineKind.MOVEMENT
        elif role == "type":
            kind = vocabulary.kind_of_type(text, self._has_sales[key])
        else:
            kind = LineKind.MOVEMENT if self._is_movement(key, text) else vocabulary.kind_of_status(text)
            kind = LineKind.PARTLY_REFUNDED if kind == LineKind.REFUNDED and self.keeps_refunded else kind
        if kind is not None or vocabulary.has_email(text):
            return kind or LineKind.SOLD
        self._doubts.append((key, text))
        return -len(self._doubts)

    def _is_movement(self, key: str, text: str) -> bool:
        """Outside a column of types, a `Transfer` may be a way to pay, unless it stands beside a `Sale`."""
        return self._has_sales[key] and vocabulary.kind_of_type(text, True) == LineKind.MOVEMENT

    def _is_doubtful(self, key: str, text: str) -> bool:
        if vocabulary.is_cancellation(text) or self._is_movement(key, text):
            return True
        if vocabulary.is_return(text) and not self._tells_returns:
            return True
        is_status = not self._has_status and vocabulary.may_be_status(self._export.headings[self.places[key]])
        return is_status and vocabulary.kind_of_status(text) != LineKind.SOLD

    def _count_doubts(self, key: str, kinds: NDArray[np.float64]) -> None:
        doubts = kinds[kinds < 0]
        self._plain_lines[key] += len(kinds) - len(doubts)
        if len(doubts):
            self._doubtful_lines.update((-1 - doubts).astype(np.int64).tolist())


def value_key(text: str) -> str:
    """A status without the date or number that may follow it."""
    return "".join(letter for letter in fold(text) if not letter.isdigit()) or text.strip()


def _role(key: str) -> str:
    return key.partition(" ")[0]


def _is_marked(text: str) -> bool:
    return not is_nothing(text) and flag_of(text) is not False and fold(text) not in ("nein", "non")


def _suspects(export: Export, layout: Layout) -> list[int]:
    """The unread columns that look like a status or a type, by their heading or by their cells."""
    found = []
    for at, heading in enumerate(export.headings if layout.shape == "lines" else ()):
        if at in layout.roles.values() or not heading or vocabulary.is_about_people(heading):
            continue
        values = export.values(at)
        if len(values) > _MAX_VALUES and not vocabulary.may_be_status(heading):
            continue
        has_sales = any(map(vocabulary.is_sale_type, values))
        by_heading = vocabulary.may_be_status(heading) or (vocabulary.may_be_type(heading) and has_sales)
        kinds = {vocabulary.kind_of_type(value, True) for value in values} if has_sales else set()
        by_cells = LineKind.MOVEMENT in kinds or any(map(vocabulary.is_cancellation, values))
        by_cells = by_cells or (any(map(vocabulary.is_return, values)) and not _tells_returns(layout))
        if by_cells or (by_heading and not layout.is_dialect):
            found.append(at)
    return found


def _tells_returns(layout: Layout) -> bool:
    return layout.is_dialect or not {"type", "returned", "refunded"}.isdisjoint(map(_role, layout.roles))


def _unknown_words(export: Export, layout: Layout) -> list[int]:
    """The unread columns that could be a status in a language that is not known.

    Such a column has a few words, of which one is on most rows, and they do not go with the product.
    """
    if layout.shape != "lines" or layout.is_dialect or not export.has_header:
        return []
    read = [export.headings[at] for at in layout.roles.values()]
    is_foreign = 2 * sum(not SALES.matches(heading) for heading in read) >= max(len(read), 3)
    products = export.column(layout.roles.get("name", layout.roles.get("sku", 0)))
    found = []
    for at, heading in enumerate(export.headings):
        if at in layout.roles.values() or vocabulary.is_about_people(heading) or SALES.matches(heading):
            continue
        is_unknown = is_foreign or (not heading.isascii() and "".join(read).isascii())
        if not vocabulary.may_be_stage(heading) and (not is_unknown or vocabulary.is_harmless(heading)):
            continue
        cells = export.column(at)
        words = Counter(cell for cell in cells if not is_nothing(cell))
        if not 1 < len(words) <= _MAX_STATUSES or max(words.values()) < _USUAL_SHARE * words.total():
            continue
        is_of_product = len(set(zip(products, cells, strict=True))) == len(set(products))
        is_worded = all(len(word) > 2 and not any(map(str.isdigit, word)) for word in words)
        if is_worded and not is_of_product and None in map(vocabulary.kind_of_status, words):
            found.append(at)
    return found


def _counts_sales_as_outflows(export: Export, layout: Layout) -> bool:
    """A stock ledger may give every sale a negative quantity."""
    types = [at for key, at in layout.roles.items() if _role(key) == "type"]
    if not types or "units" not in layout.roles:
        return False
    cells = export.column(types[0])
    sale_types = set(filter(vocabulary.is_sale_type, set(cells)))
    units = export.numbers(layout.roles["units"])[[cell in sale_types for cell in cells]]
    return bool(units.size and np.mean(units < 0) > 0.9)
