"""Which of a sales file's figures are its takings, as settled by the file's own totals.

A heading says too little. A price may be for one unit or for the line, and a discount may be the line's or
the order's, money or a share. Each reading is tried on a sample of the rows, and the one that the file's
other totals bear out is taken. Without totals, a figure that stays the same for a product while its quantity
varies is for one unit. If the totals contradict every reading, the user is asked.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionsim.core.errors import quoted
from fashionsim.history.scenario import Floats
from fashionsim.importing import headings, vocabulary
from fashionsim.importing.exports import Export
from fashionsim.importing.headings import MONEY_ROLES
from fashionsim.importing.layout import LINE_TOTALS, Layout
from fashionsim.io.cells import shown_as
from fashionsim.io.tables import fold, is_nothing

Flags = NDArray[np.bool_]
Discount = Literal["line", "order", "percent", "fraction", "unit", "none"]
"""Money off the line, the order or each unit; a share of 100 or of 1; or none, if the price is after it."""

Tax = Literal["added", "included", "by total", "by currency"]
"""Whether the prices include the tax. Each order's total may tell, or at Amazon each line's currency."""

_DISCOUNTS: tuple[Discount, ...] = ("line", "order", "percent", "fraction", "unit", "none")
_ORDER_TOTALS = ("order_subtotal", "order_total")
_GRAND_TOTALS = ("total", "order_total")
_PRICE_SOURCES = ("price", "gross", "amount", "subtotal", "net", "total")
"""The first of these that a file has is what its other figures are checked against."""
_MOST, _MAX_SURCHARGE = 0.8, 1.3
"""A reading must hold on this share of the lines that could tell. An unlisted tax may multiply a total so."""
_SHARE_HEADING = re.compile(r"%|percent|pct|rate", re.IGNORECASE)
_MONEY_HEADING = re.compile(r"amount|[$€£¥₹]|\([A-Z]{3}\)", re.IGNORECASE)
_FRACTION = re.compile(r"-?0?[.,]\d+|-?0")


@dataclass
class Pricing:
    """How to work out each line's takings.

    `places` has the columns to read, under these keys:
        price or gross: The value of one unit, or of the line, before discounts.
        list_price: The price of one unit where `price` is blank, as it is for goods not on offer.
        net: The line's total after its own discount. Without it, `discount` is taken off.
        tax: The tax, which `Pricing.tax` says how to treat.
        cost or line_cost: The cost of one unit, or of the line.
        stated: The line's total that the takings are shown beside.
        order_discount, order_subtotal, order_total, shipping: The order's figures, on any of its rows.
        till_discount: The order's discount, for a sale in person that has none under `order_discount`.
    """

    places: dict[str, int] = field(default_factory=dict)
    discount: Discount = "line"
    tax: Tax = "added"
    is_tax_of_order: bool = False
    is_checked_by_order: bool = False
    """Whether the takings are shown beside the orders' totals, and not the lines'."""
    assumed: list[str] = field(default_factory=list)


class _Reading(NamedTuple):
    per_unit: bool
    discount: Discount


def reconcile(export: Export, layout: Layout, tax_included: bool | None) -> Pricing:
    """Adds to the export's questions if no reading adds up."""
    roles = {role: at for role, at in layout.roles.items() if role in MONEY_ROLES}
    if layout.shape != "lines":
        return Pricing(roles)
    sample = _Sample(export, layout, roles)
    sources = [role for role in _PRICE_SOURCES if role in roles and not sample.is_orders(role)]
    source = next((role for role in sources if role in layout.chosen), sources[0] if sources else None)
    pricing = (
        Pricing() if source is None else _Reconciler(export, layout, sample, source).pricing(tax_included)
    )
    pricing.places |= _cost(export, sample, layout, source)
    return pricing


class _Sample:
    """The figures of the sampled lines that sold something, without their signs, and with NaN for a blank."""

    def __init__(self, export: Export, layout: Layout, roles: Mapping[str, int]) -> None:
        def texts(role: str) -> list[str]:
            cells = export.column(layout.roles.get(role, len(export.header)))
            return ["" if is_nothing(cell) else cell for cell in cells]

        self.roles, self._chosen = roles, layout.chosen
        names = list(zip(texts("sku"), texts("name"), texts("variant"), texts("unit"), strict=True))
        units = abs(export.numbers(layout.roles["units"])) if "units" in layout.roles else np.ones(len(names))
        is_line = (units > 0) & np.array([_is_goods(sku, name) for sku, name, *_ in names], np.bool_)
        line_types = texts("line_type")
        if "saleline" in map(fold, line_types):
            is_line &= np.array([fold(text) == "saleline" for text in line_types])
        keys = [order or at for at, order in enumerate(texts("order"))]
        orders = np.array([*map({key: at for at, key in enumerate(keys)}.get, keys)], np.int64)
        self._all = {role: abs(export.numbers(at)) for role, at in roles.items()}
        self._all_orders, self.has_orders = orders, "order" in layout.roles
        self.rows = np.array([line for line, _ in export.top.lines[export.top.best + 1 :]])[is_line]
        self.units, self.orders = units[is_line], orders[is_line]
        self.products = [name for name, kept in zip(names, is_line, strict=True) if kept]
        self.figures = {role: values[is_line] for role, values in self._all.items()}
        self._lines_of = defaultdict[int, list[int]](list)
        for line, order in enumerate(self.orders.tolist()):
            self._lines_of[order].append(line)

    def of_line(self, role: str) -> Floats:
        return np.nan_to_num(self.figures.get(role, np.zeros(len(self.units))))

    def of_order(self, role: str) -> Floats:
        """For each line, the figure that any row of its order has."""
        highest = np.full(len(self._all_orders), np.nan)
        np.fmax.at(highest, self._all_orders, self._all.get(role, 0.0))
        return highest[self.orders]

    def order_sums(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.orders, np.nan_to_num(values), len(self._all_orders))[self.orders])

    def is_orders(self, role: str) -> bool | None:
        """Whether a column has the order's figure, once or repeated. None if the sample cannot tell."""
        if role in (*_ORDER_TOTALS, "order_discount"):
            return True
        if not self.has_orders or role in ("price", "gross") or (role in self._chosen and role != "total"):
            return False
        values, stated, verdicts = self.figures[role], self.of_order(role), []
        others = [self.figures[each] for each in _PRICE_SOURCES[:3] if each in self.figures and each != role]
        for lines in self._lines_of.values():
            sizes = {(self.units[at], others[0][at] if others else self.products[at]) for at in lines}
            if len(sizes) > 1 and stated[lines[0]] > 0:
                verdicts.append(len({values[at] for at in lines if values[at] > 0}) <= 1)
        if len(verdicts) < (1 if others else 2):
            return None
        return all(verdicts) if not others else sum(verdicts) >= 0.9 * len(verdicts)

    def is_repeated(self, role: str) -> bool:
        """Whether several orders have several lines, and each of those repeats one figure above 0."""
        figures = [set(self.of_line(role)[lines]) for lines in self._lines_of.values() if len(lines) > 1]
        figures = [each for each in figures if any(each)]
        return len(figures) > 2 and all(len(each) == 1 for each in figures)

    def is_per_unit(self, role: str) -> bool | None:
        """Whether a product's figure stays the same as its quantity changes. None if that is unclear."""
        earlier: dict[tuple[str, ...], tuple[float, float]] = {}
        same = grown = 0
        for name, units, value in zip(self.products, self.units, self.of_line(role), strict=True):
            last_units, last_value = earlier.get(name, (units, value))
            if units != last_units and value and last_value:
                same += abs(value / last_value - 1) < 0.01
                grown += abs(value / last_value * last_units / units - 1) < 0.01
            earlier[name] = units, value
        return same > grown if max(same, grown) > max(2, 5 * min(same, grown)) else None


class _Reconciler:
    """Checks the readings of one column, the `source`, against the file's other totals."""

    def __init__(self, export: Export, layout: Layout, sample: _Sample, source: str) -> None:
        self._export, self._layout, self._sample, self._source = export, layout, sample, source
        self._roles = roles = sample.roles
        self._totals = [role for role in (*LINE_TOTALS, *_ORDER_TOTALS) if role in roles and role != source]
        if any({"fee", "fees", "commission"} & {*vocabulary.words_of(each)} for each in export.headings):
            self._totals = [role for role in self._totals if not self._is_payout(role)]
        self._of_order = {role: sample.is_orders(role) for role in (*self._totals, "tax") if role in roles}
        self._discount = next((role for role in ("discount", "order_discount") if role in roles), "")
        self._percentages = np.zeros(len(sample.units), np.bool_)
        if self._discount:
            lines = export.top.lines[export.top.best + 1 :]
            marked = [
                line
                for (line, _), cell in zip(lines, export.column(roles[self._discount]), strict=True)
                if "%" in cell
            ]
            self._percentages = np.isin(sample.rows, marked)

    def pricing(self, tax_included: bool | None) -> Pricing:
        roles, source = self._roles, self._source
        reading = self._best_reading(self._default_reading())
        gross, net = self._values(reading)
        pricing = Pricing({"price" if reading.per_unit else "gross": roles[source]}, reading.discount)
        places = pricing.places
        line_totals = [role for role in self._totals if not self._of_order[role]]
        if source not in self._layout.chosen:
            self._require_agreement(line_totals, gross, net)
        if self._discount and reading.discount != "none":
            places["order_discount" if reading.discount == "order" else "discount"] = roles[self._discount]
        if self._discount == "discount" and "order_discount" in roles:
            places["order_discount"] = roles["order_discount"]
        if final := self._final_total(line_totals, reading):
            places["net"] = roles[final]
            places.pop("discount", None)
            if (
                final == "net"
                and self._discount == "order_discount"
                and self._mostly(self._fits(final, net), net < gross)
            ):
                places.pop("order_discount", None)
        elif "discount" in places and not self._layout.is_dialect:
            checked = any(self._mostly(self._fits(role, net), net < gross) for role in self._totals)
            pricing.assumed += [] if checked else self._describe_discount(reading.discount)
        agreeing = [
            role for role in self._totals if self._mostly(self._fits(role, net) | self._fits(role, gross))
        ]
        if stated := final or next((role for role in reversed(line_totals) if role in agreeing), None):
            places["stated"] = roles[stated]
        of_orders = {
            "order_total" if role in _GRAND_TOTALS else "order_subtotal": role
            for role in sorted(self._totals, key=agreeing.__contains__)
            if self._of_order[role] and role not in ("net", "gross")
        }
        if of_orders.get("order_total") in agreeing and of_orders.get("order_subtotal") not in agreeing:
            of_orders.pop("order_subtotal", None)
        places |= {key: roles[role] for key, role in of_orders.items()}
        pricing.is_checked_by_order = bool(of_orders) and (
            not stated or not set(agreeing).isdisjoint(of_orders.values())
        )
        places |= {role: roles[role] for role in ("till_discount", "list_price") if role in roles}
        if places.keys() & _ORDER_TOTALS and "shipping" in roles:
            places["shipping"] = roles["shipping"]
        takings = self._sample.figures[final] if final else net
        self._settle_tax(pricing, final or source, takings, tax_included)
        return pricing

    def _is_payout(self, role: str) -> bool:
        """In a marketplace's statement, a `Total` or `Net amount` below the goods' value is after fees."""
        figures, heading = self._sample.figures, fold(self._export.headings[self._roles[role]])
        value = figures[self._source] * (self._sample.units if self._source == "price" else 1)
        return heading in ("total", "netamount") and self._mostly(figures[role] < value - 0.011, value > 0)

    def _default_reading(self) -> _Reading:
        """What the headings suggest, unless the figures themselves show otherwise."""
        source, sample = self._source, self._sample
        is_fixed = source in self._layout.chosen or self._layout.is_dialect
        per_unit = None if is_fixed else sample.is_per_unit(source)
        return _Reading(source == "price" if per_unit is None else per_unit, self._default_discount())

    def _default_discount(self) -> Discount:
        if not self._discount or self._source in ("net", "total"):
            return "none"
        if self._discount == "order_discount":
            return "order"
        if self._source not in ("price", "gross") and "discount" not in self._layout.chosen:
            return "none"
        if self._layout.is_dialect:
            return "line"
        at = self._roles["discount"]
        if not _MONEY_HEADING.search(self._export.header[at]) and _holds_fractions(self._export, at):
            return "fraction"
        if _SHARE_HEADING.search(self._export.header[at]):
            return "percent"
        return "order" if self._sample.is_repeated("discount") and not self._percentages.any() else "line"

    def _best_reading(self, default: _Reading) -> _Reading:
        """The reading that most lines bear out, if it clearly beats the default where the two differ."""
        is_open = self._source not in self._layout.chosen
        bases = (default.per_unit, not default.per_unit)[: 1 + is_open]
        discounts = [default.discount]
        if self._discount and self._source != "net" and not self._layout.is_dialect:
            discounts += _DISCOUNTS if self._discount == "discount" else ["none"]
        scores = {
            each: self._scores(each) for each in map(_Reading._make, itertools.product(bases, discounts))
        }
        best = max(scores, key=lambda each: scores[each].sum())
        differs = ~np.isclose(self._values(best), self._values(default), equal_nan=True).all(axis=0)
        wins, losses = (scores[best] > scores[default])[differs], (scores[best] < scores[default])[differs]
        return best if wins.sum() > max(0.4 * wins.size, 4 * losses.sum()) else default

    def _scores(self, reading: _Reading) -> Floats:
        """A total that matches the value before discounts says nothing about them, so it counts half."""
        gross, net = self._values(reading)
        scores = np.zeros(len(gross))
        for role in self._totals:
            is_final = reading.discount != "none" or role in ("net", *_GRAND_TOTALS)
            scores += np.maximum(
                self._fits(role, net) * (1 if is_final else 0.5), self._fits(role, gross) / 2
            )
        return scores

    def _values(self, reading: _Reading) -> tuple[Floats, Floats]:
        """Each line's value before and after discounts."""
        sample = self._sample
        gross = sample.figures[self._source] * (sample.units if reading.per_unit else 1)
        off = sample.of_line(self._discount)
        if reading.discount == "order":
            share = gross / np.maximum(sample.order_sums(gross), 1e-9)
            return gross, gross - np.nan_to_num(sample.of_order(self._discount)) * share
        factors: dict[Discount, Floats | int] = {
            "line": 1,
            "unit": sample.units,
            "percent": gross / 100,
            "fraction": gross,
            "none": 0,
        }
        is_share = self._percentages & (reading.discount != "none")
        return gross, gross - off * np.where(is_share, gross / 100, factors[reading.discount])

    def _fits(self, role: str, values: Floats, *, exactly: bool = False) -> Flags:
        """Where a total is `values`. Unless `exactly`, it may also have the tax or the shipping in it."""
        sample = self._sample
        stated, units = sample.figures[role], sample.units
        tax, shipping = sample.of_line("tax"), sample.of_line("shipping")
        if self._of_order[role]:
            stated, values, units = sample.of_order(role), sample.order_sums(values), sample.order_sums(units)
            tax = sample.order_sums(tax) if self._of_order.get("tax") is False else sample.of_order("tax")
            shipping = sample.of_order("shipping")
        tax, shipping = np.nan_to_num(tax), np.nan_to_num(shipping)
        extras = [0 * tax] if exactly else [0 * tax, tax, shipping, tax + shipping, -tax]
        return np.asarray((abs(values + np.array(extras) - stated) <= 0.011 + 0.005 * units).any(axis=0))

    def _mostly(self, holds: Flags, among: Flags | None = None, share: float = _MOST) -> bool:
        cases = holds if among is None else holds[among]
        return bool(cases.size and cases.mean() >= share)

    def _final_total(self, line_totals: list[str], reading: _Reading) -> str | None:
        """The column with what each line came to after its discount, if there is one."""
        sample, chosen = self._sample, self._layout.chosen
        gross, net = self._values(reading)
        if self._source in chosen:
            return next((role for role in line_totals if role in chosen and role != "gross"), None)
        for role in line_totals:
            stated, is_exact = sample.figures[role], self._fits(role, net, exactly=True)
            known = (gross > 0) & ~np.isnan(stated)
            if (
                role == "gross"
                or not known.any()
                or (self._of_order[role] is None and is_exact[known].all() and role != "net")
            ):
                continue
            if role == "net":
                # Beside an item's subtotal, a net amount that nothing explains is a payout after fees.
                is_explained = self._mostly(self._fits(role, net), known, 0.5)
                has_charges = self._mostly(self._fits(role, net) & ~is_exact & (stated > gross), known, 0.5)
                has_charges = has_charges or self._mostly(stated > gross + 0.011, known)
                is_alone = self._source in ("price", "gross") and "amount" not in self._roles
                if (is_explained or is_alone) and not has_charges:
                    return role
            elif self._discount and reading.discount != "none":
                if reading.discount != "order" and self._mostly(is_exact, known & (net < gross)):
                    return role
            elif self._mostly(stated <= gross * 1.001 + 0.011, known, 0.95):
                return role
        return None

    def _require_agreement(self, line_totals: list[str], gross: Floats, net: Floats) -> None:
        """Ask which figure to go by, if the lines' totals are neither the value nor plausibly near it."""
        sample, export = self._sample, self._export
        if "shipping" in self._roles:  # a total with shipping in it may have other charges too
            line_totals = [role for role in line_totals if role != "total"]
        if self._source == "amount":
            line_totals = [role for role in line_totals if role != "net"]
        faults = {}
        for role in (*line_totals, *(role for role in self._totals if self._of_order[role])):
            stated, fits = sample.figures[role], self._fits(role, net) | self._fits(role, gross)
            known = (net > 0) & (stated > 0)
            ratios = stated / np.where(known, net, 1)
            is_taxed = self._mostly((ratios > 0.999) & (ratios < _MAX_SURCHARGE), known)
            is_discounted = self._mostly(ratios < 1.001, known, 0.95) and (
                role == "net" or self._mostly(fits, known, 0.1) or self._mostly(ratios > 0.5, known)
            )
            if self._mostly(fits, known, 0.5) or (role in line_totals and (is_taxed or is_discounted)):
                return
            if role in line_totals and known.any():
                faults[role] = known & ~fits
        for role, wrong in list(faults.items())[:1]:
            source, total = self._roles[self._source], self._roles[role]
            export.questions.append(
                f"{quoted(export.headings[source])} does not add up to {quoted(export.headings[total])}, as"
                f" on row {sample.rows[wrong][0]}: add {export.flag(self._source, source)} to go by the"
                f" first, or {export.flag('net', total)} if the second is what each line came to"
            )

    def _settle_tax(self, pricing: Pricing, final: str, net: Floats, tax_included: bool | None) -> None:
        """Takings are without tax. `final` is the role of the column that they come from."""
        roles, export, places = self._roles, self._export, pricing.places
        if "tax" not in roles:
            if tax_included:
                raise export.refusal("--tax-included needs the amounts of tax: add --column tax=HEADING")
            return
        if tax_included is None:
            tax_included = headings.includes_tax(export.header[roles[final]])
        places["tax"], of_order = roles["tax"], self._of_order["tax"]
        pricing.is_tax_of_order = "order_total" in places if of_order is None else of_order
        taxed = self._sample.of_line("tax") > 0
        if tax_included is not None:
            pricing.tax = "included" if tax_included else "added"
        elif "order_total" in places:
            pricing.tax = "by total"
        elif self._layout.title == headings.AMAZON:
            pricing.tax = "by currency"
        elif "total" in roles and roles["tax"] < roles["total"]:  # a total that follows the tax has it in
            is_included = final == "total" or self._mostly(self._fits("total", net, exactly=True), taxed)
            pricing.tax = "included" if is_included else "added"
        elif taxed.any() and not self._layout.is_dialect and not self._is_net_of_tax(final, net):
            pricing.assumed.append(
                f"{quoted(export.headings[roles['tax']])} comes on top of the prices (add --tax-included if"
                " it is part of them)"
            )
        if pricing.tax == "added":
            del places["tax"]

    def _is_net_of_tax(self, final: str, takings: Floats) -> bool:
        """Whether the takings' column is the source's less the tax."""
        gross = self._values(_Reading(self._source == "price", "none"))[0]
        return final != self._source and self._mostly(
            abs(gross - self._sample.of_line("tax") - takings) < 0.02
        )

    def _describe_discount(self, discount: Discount) -> Iterator[str]:
        if discount == "fraction":
            yield "every discount is below 1, so 0.25 is 25% off (head it 'Discount amount' if it is money)"
        elif discount == "line" and not self._percentages.any():
            flag = self._export.flag("order_discount", self._roles["discount"])
            yield (
                "a discount is money off its whole line (put % in its heading if it is a percentage, or add"
                f" {flag} if it is the order's)"
            )


def _cost(export: Export, sample: _Sample, layout: Layout, source: str | None) -> dict[str, int]:
    """A bare `Cost` may be a unit's or the line's, and in a file with no price it may be the price."""
    roles = sample.roles
    role = next((role for role in ("cost", "line_cost") if role in roles), None)
    if role is None or role in layout.chosen:
        return {role: roles[role]} if role else {}
    per_unit = sample.is_per_unit(role)
    if fold(export.headings[roles[role]]) == "cost":
        is_unclear = per_unit is None and (sample.units != 1).any() and source != "price"
        if source is None or is_unclear:
            return {}
    return {role if per_unit is None else "cost" if per_unit else "line_cost": roles[role]}


def _is_goods(sku: str, name: str) -> bool:
    return bool(sku or name) and not vocabulary.is_total(sku or name)


def _holds_fractions(export: Export, at: int) -> bool:
    """Whether the whole column is below 1, and not all 0, with no sign of being money."""
    found = False
    for cells in export.all_rows():
        cell = cells[at] if at < len(cells) else ""
        if cell == "0" or not any(map(str.isdigit, cell)):
            continue
        if _FRACTION.fullmatch(cell.strip()) and not shown_as(cell):
            found = found or bool(cell.strip("-0., "))
        elif any(digit in cell for digit in "123456789") and not any(map(vocabulary.is_total, cells)):
            return False
    return found
