"""Auditing a real shop: its findings as issues in a merchant's words, ranked by what they cost."""

import contextlib
import gc
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fashionsim.audit.exports import read_exports
from fashionsim.audit.merchant.import_file import ImportFile, import_file
from fashionsim.audit.merchant.repairs import repairs
from fashionsim.audit.merchant.rules import SHOP_RULES, name_of_variant, scan_shop
from fashionsim.audit.records import Product, Store
from fashionsim.audit.rules import (
    MAX_ALT_TEXT,
    MAX_SEO_DESCRIPTION,
    MAX_SEO_TITLE,
    RULES,
    SEVERITIES,
    Finding,
)
from fashionsim.core.errors import InputError, did_you_mean
from fashionsim.core.validation import checked_flag
from fashionsim.core.wording import truncated
from fashionsim.io.saving import FilePath

_ADVICE = {
    "zero_price": ("Priced at nothing", "Set a price, or take it off sale."),
    "price_below_cost": ("Priced below cost", "Raise the price, or correct the cost per item."),
    "price_outlier": ("Price out of line", "Check the price against the other variants' for a slip."),
    "stuck_order": ("Paid, but not sent", "Send the order, or refund it."),
    "no_image": ("No image", "Add a photo."),
    "missing_description": ("No description", "Write a description."),
    "negative_stock": ("Stock below zero", "Count it, and enter the count."),
    "broken_collection_rule": ("Collection selects nothing", "Correct the collection's conditions."),
    "shared_handle": (
        "Two products, one handle",
        "Give it a handle of its own, or an import will merge the two.",
    ),
    "missing_option": ("Option left blank", "Fill in the option, or an import will refuse the product."),
    "duplicate_variant": (
        "Variant listed twice",
        "Remove it or change its options, or an import will refuse the product.",
    ),
    "unpublished_product": (
        "Not on the online store",
        "Publish it to the online store, unless you sell it only elsewhere.",
    ),
    "copied_title": ("Titled as a copy", "Rename it, or delete the copy."),
    "draft_product": ("Left in draft", "Make it active, or archive it."),
    "compare_at_not_above_price": (
        "Compare-at price is no discount",
        "Clear the compare-at price, or set it above the price.",
    ),
    "duplicate_sku": ("SKU used twice", "Give it a SKU of its own."),
    "missing_sku": ("No SKU", "Give it a SKU."),
    "barcode_exponent": ("Barcode ruined by a spreadsheet", "Enter the barcode again, from the label."),
    "thin_description": ("Very short description", "Say more about the product."),
    "empty_collection": ("Empty collection", "Add products to it, or unpublish it."),
    "duplicate_barcode": ("Barcode used twice", "Check both labels, and correct one of the barcodes."),
    "bad_barcode": ("Barcode is not valid", "Enter the barcode as it is on the label."),
    "sku_exponent": ("SKU ruined by a spreadsheet", "Enter the SKU again."),
    "markup_debris": ("Stray code in the description", "Remove it in the description's HTML view."),
    "bad_handle": ("Untidy web address", "Change the handle in Shopify, and let it create a redirect."),
    "no_tags": ("No tags", "Add the tags that shoppers search and filter by."),
    "missing_seo_title": ("No SEO title", "Write one if the product's own title is not what people seek."),
    "missing_seo_description": ("No SEO description", "Write a sentence or two for search results."),
    "long_seo_title": ("SEO title too long", f"Shorten it to {MAX_SEO_TITLE} characters."),
    "long_seo_description": ("SEO description too long", f"Shorten it to {MAX_SEO_DESCRIPTION} characters."),
    "missing_alt_text": ("Image without alt text", "Describe the image in a few words."),
    "long_alt_text": ("Alt text too long", f"Shorten it to {MAX_ALT_TEXT} characters."),
}

MAX_VALUE_CHARS = 200
STANDINGS = ("on sale", "draft", "archived")

Sales = Mapping[tuple[str, str], float]
"""Recent revenue, by the SKU and the name that the sales give. Either may be blank."""


class Advice(NamedTuple):
    headline: str
    action: str


ADVICE = {rule: Advice(*texts) for rule, texts in _ADVICE.items()}


class Issue(NamedTuple):
    """A finding in a merchant's words, as the worklist and the report show it."""

    rule: str
    category: str
    severity: str
    handle: str
    sku: str
    row: int
    value: str | float
    message: str
    file: str
    title: str = ""
    variant: str = ""
    """The variant's options, or which image."""
    action: str = ""
    standing: str = STANDINGS[0]
    revenue: float | None = None
    """The product's recent revenue."""


class ShopAudit(NamedTuple):
    """The result of auditing a real shop."""

    products: int
    variants: int
    issues: list[Issue]
    notes: list[str]
    """What was left out, or could not be checked."""

    def by_rule(self, standing: str | None = None) -> dict[str, list[Issue]]:
        """Group the issues by rule, costliest first, and last the rules that nothing on sale breaks."""
        groups: dict[str, list[Issue]] = {rule: [] for rule in SHOP_RULES}
        for issue in self.issues:
            if standing in (None, issue.standing):
                groups[issue.rule].append(issue)
        filled = [(rule, issues) for rule, issues in groups.items() if issues]
        return dict(sorted(filled, key=lambda group: STANDINGS.index(group[1][0].standing)))

    def by_severity(self, standing: str | None = None) -> dict[str, int]:
        counts = dict.fromkeys(SEVERITIES, 0)
        for issue in self.issues:
            counts[issue.severity] += standing in (None, issue.standing)
        return counts

    def first(self, count: int) -> list[tuple[Issue, int]]:
        """Return the costliest issues, each with a count of more like it on its product."""
        alike: dict[tuple[str, str], list[Issue]] = {}
        for issue in self.issues:
            if (key := (issue.rule, issue.handle)) in alike or len(alike) < count:
                alike.setdefault(key, []).append(issue)
        return [(issues[0], len(issues) - 1) for issues in alike.values()]


def checked_rules(ignore: Iterable[str]) -> set[str]:
    """Return the rules to check. Raises `InputError` if `ignore` names an unknown one."""
    ignored = dict.fromkeys(ignore)
    if unknown := [name for name in ignored if name not in SHOP_RULES and name not in RULES]:
        raise InputError(
            *(f"there is no rule {name!r}{did_you_mean(name, SHOP_RULES)}" for name in unknown),
            f"the rules are {', '.join(SHOP_RULES)}",
        )
    return SHOP_RULES.keys() - ignored


def standing_of(product: Product) -> str:
    return product.status if product.status in STANDINGS else STANDINGS[0]


def ranked(
    store: Store, findings: Iterable[Finding], revenue: Mapping[str, float] | None = None
) -> list[Finding]:
    """Sort by status, then severity, revenue and rule, and then in the shop's own order."""
    rules = {
        name: (SEVERITIES.index(rule.severity), at) for at, (name, rule) in enumerate(SHOP_RULES.items())
    }
    by_product = revenue or {}
    places = {
        key: (STANDINGS.index(standing_of(product)), -by_product.get(key, 0.0), at)
        for at, (key, product) in enumerate(store.products.items())
    }

    def cost(finding: Finding) -> tuple[float, ...]:
        severity, rule = rules[finding.rule]
        # A stuck order or an empty collection has no revenue to go by, and leads its severity if others do.
        standing, loss, place = places.get(finding.slot.record, (0, -float("inf") if by_product else 0.0, 0))
        return standing, severity, loss, rule, place

    return sorted(findings, key=cost)


def audit_of(
    store: Store, findings: Iterable[Finding], notes: list[str], include_archived: bool, sales: Sales | None
) -> ShopAudit:
    products, revenue = list(store.products.values()), None
    if not include_archived and (archived := sum(each.status == "archived" for each in products)):
        many = "product was" if archived == 1 else "products were"
        notes = [f"{archived:,} archived {many} left out: --include-archived checks them too", *notes]
    if sales is not None:
        revenue = revenue_of(products, sales)
        share = sum(revenue.values()) / (sum(sales.values()) or 1)
        notes = [*notes, f"{share:.0%} of the recent sales were matched to products, by SKU or else by name"]
    builder = _IssueBuilder(store, revenue)
    issues = [builder.issue(finding) for finding in ranked(store, findings, revenue)]
    return ShopAudit(len(products), sum(len(each.variants) for each in products), issues, notes)


def revenue_of(products: Sequence[Product], sales: Sales) -> dict[str, float]:
    """Sum revenue by product id, matching sales by SKU or else by name.

    If several products share one of those, the other decides, and then being on sale.
    """
    by_sku, by_name = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for product in sorted(products, key=lambda each: STANDINGS.index(standing_of(each))):
        by_name[product.title.casefold()].append(product.id)
        for variant in product.variants:
            by_sku[variant.sku].append(product.id)
            by_name[f"{product.title} - {variant.title}".casefold()].append(product.id)
    revenue: dict[str, float] = {}
    for (sku, name), amount in sales.items():
        coded, named = by_sku.get(sku, []) if sku else [], by_name.get((name or sku).casefold(), [])
        if owners := [each for each in coded if each in named] or coded or named:
            revenue[owners[0]] = revenue.get(owners[0], 0.0) + amount
    return revenue


class _IssueBuilder:
    """Turns findings into issues, with indexes that spare a search through thousands of variants."""

    def __init__(self, store: Store, revenue: Mapping[str, float] | None) -> None:
        self._store, self._revenue = store, revenue
        products = store.products.values()
        self._variants = {each.id: each for product in products for each in product.variants}
        self._images = {
            each.id: (at, each) for product in products for at, each in enumerate(product.images, 1)
        }

    def issue(self, finding: Finding) -> Issue:
        name, (record, field, part), value, message = finding
        rule, action = SHOP_RULES[name], ADVICE[name].action
        head = name, rule.category, rule.severity
        if (product := self._store.products.get(record)) is None:
            collection = self._store.collections.get(record)
            title = collection.title if collection else f"Order {record}"
            return Issue(*head, record, "", 0, _cell(value), message, "", title, "", action)
        sku, row, which = "", product.row, ""
        if field == "alt_text":
            at, image = self._images[part]
            row, which = image.row, f"image {at}"
        elif part:
            variant = self._variants[part]
            sku, row, which = variant.sku, variant.row, name_of_variant(variant)
        revenue = None if self._revenue is None else round(self._revenue.get(record, 0.0), 2)
        found = *head, product.handle, sku, row, _cell(value), message, product.file
        return Issue(*found, product.title, which, action, standing_of(product), revenue)


def _cell(value: object) -> str | float:
    if isinstance(value, tuple):  # Stock levels, a collection's rules, or no tags or images.
        value = min(value) if value and isinstance(value[0], int) else " and ".join(map(str, value))
    if isinstance(value, int | float):
        return value
    return truncated(str(value), MAX_VALUE_CHARS)


@contextlib.contextmanager
def gc_paused() -> Iterator[None]:
    """Pause garbage collection.

    It took a third of the time, although nearly all that is read stays in use.
    """
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Exports:
    """A shop's exports, read and checked once."""

    @gc_paused()
    def __init__(
        self, paths: Sequence[FilePath], ignore: Iterable[str] = (), *, include_archived: bool = False
    ) -> None:
        include_archived = checked_flag("include_archived", include_archived)
        rules, self._include_archived = checked_rules(ignore), include_archived
        (products, unchecked), self._rows = read_exports(paths)
        self._store = Store({product.id: product for product in products}, {}, {})
        self._findings = [
            finding
            for finding in scan_shop(self._store, include_archived)
            if finding.rule not in unchecked[self._store.products[finding.slot.record].file]
        ]
        self._reported = [finding for finding in self._findings if finding.rule in rules]
        self._notes = []
        for file, lacking in unchecked.items():
            if skipped := {rule: column for rule, column in lacking.items() if rule in rules}:
                self._notes.append(
                    f"{Path(file).name} has no {' column, no '.join(skipped.values())} column, so"
                    f" {', '.join(skipped)} {'was' if len(skipped) == 1 else 'were'} not checked"
                )

    @gc_paused()
    def audit(self, sales: Sales | None = None) -> ShopAudit:
        return audit_of(self._store, self._reported, self._notes, self._include_archived, sales)

    def fix(self, write_text: bool = False) -> ImportFile:
        write_text = checked_flag("write_text", write_text)
        found = repairs(self._store, self._reported, {each.slot for each in self._findings}, write_text)
        return import_file(self._store, self._rows, list(found), self._findings)


def audit_exports(
    paths: Sequence[FilePath],
    ignore: Iterable[str] = (),
    *,
    include_archived: bool = False,
    sales: Sales | None = None,
) -> ShopAudit:
    return Exports(paths, ignore, include_archived=include_archived).audit(sales)
