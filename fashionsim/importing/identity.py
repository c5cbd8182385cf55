"""The ways in which lines name what they sold, and the products that those come to."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np

from fashionsim.core.errors import InputError
from fashionsim.history import limits
from fashionsim.history.scenario import Ints
from fashionsim.importing import headings
from fashionsim.importing.headings import Fate
from fashionsim.io.streams import Rows
from fashionsim.io.tables import TableRow, is_nothing

_OPTIONS = ("variant", "size", "colour")
_ROLES = ("sku", "name", *_OPTIONS, "category", "supplier")
_REMEMBERED = 250_000
_MANGLED_CODE = re.compile(r"\d[.,]\d+E\+\d\d")


class Label(NamedTuple):
    sku: str
    name: str
    category: str = ""
    supplier: str = ""
    voided: bool = False


class Usage(NamedTuple):
    lines: int
    paid: bool
    """Whether any of them has a price other than 0."""
    free: bool
    """Whether all have a price of 0."""


@dataclass
class Goods:
    products: list[Label]
    """Each one's most common label."""
    ids: list[str]
    product_of: Ints
    """For each label."""
    fate_of: Ints


def text_of(row: TableRow, role: str) -> str:
    if not row.raw(role):
        return ""
    text = " ".join(row.identifier(role).split())
    return "" if is_nothing(text) or headings.has_email(text) else text[: limits.MAX_NAME].strip()


class Labels:
    def __init__(self) -> None:
        self._numbers: dict[Label, int] = {}
        self._by_cells: dict[tuple[str, ...], int] = {}
        self._roles: list[str] = []

    def number(self, label: Label) -> int:
        if len(self._numbers) > 10 * limits.MAX_PRODUCTS:
            raise too_many_products()
        return self._numbers.setdefault(label, len(self._numbers))

    def read(self, rows: Rows) -> Ints:
        roles, known = [role for role in _ROLES if role in rows.header.positions], self._by_cells
        if roles != self._roles or len(known) > _REMEMBERED:
            self._roles = roles
            known.clear()
        keys = list(zip(*map(rows.column, roles), strict=True))
        numbers = np.fromiter(map(known.get, keys, repeat(-1)), np.int32, len(keys))
        for index in np.flatnonzero(numbers < 0).tolist():
            if keys[index] not in known:
                known[keys[index]] = self.number(_label(rows.row(index)))
            numbers[index] = known[keys[index]]
        return numbers

    def goods(self, usage: Mapping[int, Usage]) -> Goods:
        labels, by_id = list(self._numbers), defaultdict[str, list[int]](list)
        for number in sorted(usage):
            by_id[labels[number].sku or labels[number].name].append(number)
        goods = Goods([], sorted(by_id), *np.zeros((2, len(labels)), np.int32))
        for product, numbers in enumerate(map(by_id.__getitem__, goods.ids)):
            usual = max(numbers, key=lambda at: (bool(labels[at].name), usage[at].paid, usage[at].lines))
            label = labels[usual]._replace(
                category=next(filter(None, (labels[at].category for at in (usual, *numbers))), ""),
                supplier=next(filter(None, (labels[at].supplier for at in (usual, *numbers))), ""),
            )
            goods.products.append(label)
            goods.product_of[numbers] = product
            fate = _fate(label)
            for at in numbers:
                corrects = usage[at].free and usage[usual].paid and _is_remark(labels[at].name, label.name)
                goods.fate_of[at] = Fate.VOIDED if labels[at].voided else fate or Fate.CORRECTION * corrects
        return goods


def too_many_products() -> InputError:
    return InputError(
        f"the sales name more than the limit of {limits.MAX_PRODUCTS:,} products: if the wrong column was"
        " taken for the product, add --column product=HEADING"
    )


def _label(row: TableRow) -> Label:
    sku, marked = text_of(row, "sku"), text_of(row, "name")
    if _MANGLED_CODE.fullmatch(sku):
        row.complain("sku", "a spreadsheet has rounded this code to a power of ten: use the file as exported")
    name = headings.without_void_mark(marked)
    whole = headings.full_name(name, [text_of(row, role) for role in _OPTIONS])[: limits.MAX_NAME].strip()
    return Label(sku, whole, text_of(row, "category"), text_of(row, "supplier"), name != marked)


def _fate(label: Label) -> Fate:
    if not label.sku and not label.name:
        return Fate.NO_PRODUCT
    if headings.is_total(label.sku or label.name):
        return Fate.SUMMARY
    return headings.fate_of_name(label.name or label.sku)


def _is_remark(name: str, usual: str) -> bool:
    """A stock correction is booked at no price, with `found` or `damaged` in place of the product's name."""
    return bool(usual) and name != usual and set(headings.words_of(name)).isdisjoint(headings.words_of(usual))
