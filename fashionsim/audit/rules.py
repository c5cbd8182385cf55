"""The rules that find an episode's issues. `merchant.rules` builds on them for a real shop."""

import re
import statistics
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from fashionsim.audit.records import Collection, Order, Product, Record, Slot, Store, Variant
from fashionsim.audit.text import quote_value, read_description

MIN_DESCRIPTION = 60
MAX_SEO_TITLE = 70
MAX_SEO_DESCRIPTION = 320
MAX_ALT_TEXT = 512
PRICE_RATIO = 3
MAX_ORDER_AGE = 3
REQUIRED_METAFIELDS = {"custom.brand": "vendor", "custom.department": "product_type"}
"""Each required metafield, and the product field that it repeats."""

CATEGORIES = ("listing", "seo", "pricing", "inventory", "collections", "orders", "metafields")
SEVERITIES = ("critical", "high", "medium", "low")


class Rule(NamedTuple):
    """One kind of catalog fault that the audit looks for."""

    category: str
    severity: str
    meaning: str


# Within a severity, what costs most comes first.
RULES = {
    "zero_price": Rule("pricing", "critical", "the price is 0"),
    "price_below_cost": Rule("pricing", "critical", "the price is below the cost per item"),
    "price_outlier": Rule(
        "pricing",
        "high",
        f"the price is over {PRICE_RATIO} times, or under 1/{PRICE_RATIO} of, the median of a product's "
        "three or more priced variants",
    ),
    "stuck_order": Rule("orders", "high", f"a paid order over {MAX_ORDER_AGE} days old is not fulfilled"),
    "no_image": Rule("listing", "high", "the product has no image"),
    "missing_description": Rule("listing", "high", "the description has no text"),
    "negative_stock": Rule("inventory", "high", "a stock level is below 0"),
    "broken_collection_rule": Rule(
        "collections",
        "high",
        "a smart collection does not select exactly the products whose type or vendor is its title",
    ),
    "draft_product": Rule("listing", "medium", "the product is left in draft"),
    "compare_at_not_above_price": Rule("pricing", "medium", "the compare-at price is not above the price"),
    "duplicate_sku": Rule("inventory", "medium", "an earlier variant has the same SKU"),
    "missing_sku": Rule("inventory", "medium", "the variant has no SKU"),
    "barcode_exponent": Rule("inventory", "medium", "a spreadsheet turned the barcode into an exponent"),
    "thin_description": Rule(
        "listing", "medium", f"the description has under {MIN_DESCRIPTION} characters of text"
    ),
    "empty_collection": Rule(
        "collections", "medium", "a featured collection has no product that meets its criterion"
    ),
    "missing_from_collection": Rule(
        "collections", "medium", "a manual collection lacks a product that meets its criterion"
    ),
    "wrong_collection": Rule(
        "collections", "medium", "a manual or featured collection has a product that fails its criterion"
    ),
    "markup_debris": Rule(
        "listing", "low", "the description has pasted or escaped markup, such as <meta>, <font> or &lt;p&gt;"
    ),
    "bad_handle": Rule(
        "listing", "low", "the handle is not lower-case words and hyphens, or starts with copy-of-"
    ),
    "no_tags": Rule("listing", "low", "the product has no tags"),
    "missing_metafield": Rule("metafields", "low", "a required metafield is blank"),
    "missing_seo_title": Rule("seo", "low", "the SEO title is blank"),
    "missing_seo_description": Rule("seo", "low", "the SEO description is blank"),
    "long_seo_title": Rule("seo", "low", f"the SEO title is over {MAX_SEO_TITLE} characters"),
    "long_seo_description": Rule(
        "seo", "low", f"the SEO description is over {MAX_SEO_DESCRIPTION} characters"
    ),
    "missing_alt_text": Rule("seo", "low", "an image has no alt text"),
    "long_alt_text": Rule("seo", "low", f"an image's alt text is over {MAX_ALT_TEXT} characters"),
}

_HANDLE = re.compile(r"[a-z0-9_\x80-\U0010ffff]+(?:-[a-z0-9_\x80-\U0010ffff]+)*")
EXPONENT = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+|\d[.,]\d+[eE]\d+")


class Finding(NamedTuple):
    """One place where a rule is broken."""

    rule: str
    slot: Slot
    value: object
    message: str


Findings = dict[Slot, Finding]


def scan(store: Store) -> Findings:
    """Find every issue in the store, at most one in each slot."""
    records: list[Record] = [*store.products.values(), *store.collections.values(), *store.orders.values()]
    found = {each.slot: each for record in records for each in check_record(record, store)}
    return found | {each.slot: each for each in duplicate_skus(store)}


def rescan(found: Findings, store: Store, old: Record) -> Findings:
    """Update `found` after the record `old` was replaced. The result equals `scan(store)`."""
    new = store.record(old.id)
    skus_changed = _skus(old) != _skus(new)
    kept = {
        slot: each
        for slot, each in found.items()
        if (not skus_changed if each.rule == "duplicate_sku" else slot.record != old.id)
    }
    kept.update((each.slot, each) for each in check_record(new, store))
    if skus_changed:
        kept.update((each.slot, each) for each in duplicate_skus(store))
    return kept


def _skus(record: Record) -> list[str]:
    if not isinstance(record, Product):
        return []
    # The handle is here because a duplicate's message names the SKU's first holder.
    return [record.handle, *(variant.sku for variant in record.variants)]


def check_record(record: Record, store: Store) -> Iterator[Finding]:
    """Find the issues that one record shows alone, which is all but duplicate SKUs."""
    if isinstance(record, Product):
        yield from check_product(record)
        yield from _metafields(record)
    elif isinstance(record, Collection):
        yield from _collection(record, store)
    else:
        yield from check_order(record)


def check_product(product: Product) -> list[Finding]:
    """Check all of a product but its metafields, which each real shop chooses for itself."""
    return [*_listing(product), *_seo(product), *_variants(product)]


def repeats(
    products: Iterable[Product], codes: Callable[[Variant], Iterable[str]]
) -> Iterator[tuple[Product, Variant, str, Product, Variant]]:
    """Yield each product and variant that repeats an earlier code, then the code and its first holder."""
    holders: dict[str, tuple[Product, Variant]] = {}
    for product in products:
        for variant in product.variants:
            for code in codes(variant):
                holder, first = holders.setdefault(code, (product, variant))
                if code and first is not variant:
                    yield product, variant, code, holder, first


def duplicate_skus(store: Store) -> Iterator[Finding]:
    for product, variant, sku, holder, first in repeats(store.products.values(), lambda each: (each.sku,)):
        message = f"the SKU {quote_value(sku)} is also on {holder.handle} ({first.title})"
        yield Finding("duplicate_sku", Slot(product.id, "sku", variant.id), sku, message)


def good_handle(handle: str) -> bool:
    return bool(_HANDLE.fullmatch(handle)) and handle == handle.lower() and not handle.startswith("copy-of-")


def usual_price(product: Product) -> float | None:
    """Return the median price, if enough variants have one for an outlier to stand out."""
    prices = [variant.price for variant in product.variants if variant.price > 0]
    return statistics.median(prices) if len(prices) >= 3 and not product.gift_card else None


def _finding(rule: str, slot: Slot, value: object, message: str = "") -> Finding:
    return Finding(rule, slot, value, message or RULES[rule].meaning)


def _listing(product: Product) -> Iterator[Finding]:
    length, debris = read_description(product.description)
    if debris or length < MIN_DESCRIPTION:
        if length == 0:
            rule, message = "missing_description", ""
        elif length < MIN_DESCRIPTION:
            rule, message = "thin_description", f"the description has only {length} characters of text"
        else:
            rule, message = "markup_debris", f"the description has stray markup: {debris}"
        yield _finding(rule, Slot(product.id, "description"), product.description, message)
    if not good_handle(product.handle):
        yield _finding("bad_handle", Slot(product.id, "handle"), product.handle)
    if not product.tags:
        yield _finding("no_tags", Slot(product.id, "tags"), product.tags)
    if not product.images:
        yield _finding("no_image", Slot(product.id, "images"), product.images)
    if product.status == "draft":
        yield _finding("draft_product", Slot(product.id, "status"), product.status)


def _seo(product: Product) -> Iterator[Finding]:
    texts = [
        ("seo_title", "", product.seo_title, MAX_SEO_TITLE),
        ("seo_description", "", product.seo_description, MAX_SEO_DESCRIPTION),
        *[("alt_text", image.id, image.alt_text, MAX_ALT_TEXT) for image in product.images],
    ]
    for field, part, text, limit in texts:
        if not text:
            yield _finding(f"missing_{field}", Slot(product.id, field, part), text)
        elif len(text) > limit:
            message = f"{RULES[f'long_{field}'].meaning}: it has {len(text)}"
            yield _finding(f"long_{field}", Slot(product.id, field, part), text, message)


def _variants(product: Product) -> Iterator[Finding]:
    usual = usual_price(product)
    for variant in product.variants:
        for rule, field, message in _variant_faults(variant, usual):
            yield _finding(rule, Slot(product.id, field, variant.id), getattr(variant, field), message)


def _variant_faults(variant: Variant, usual: float | None) -> Iterator[tuple[str, str, str]]:
    price, was = variant.price, variant.compare_at_price
    if price <= 0:
        yield "zero_price", "price", f"the price is {price:.2f}"
    elif variant.cost is not None and price < variant.cost:
        yield "price_below_cost", "price", f"the price {price:.2f} is below the cost of {variant.cost:.2f}"
    elif usual and not usual / PRICE_RATIO <= price <= usual * PRICE_RATIO:
        yield "price_outlier", "price", f"the price {price:.2f} is far from the product's usual {usual:.2f}"
    if was is not None and was <= price:
        message = f"the compare-at price {was:.2f} is not above the price {price:.2f}"
        yield "compare_at_not_above_price", "compare_at_price", message
    if not variant.sku:
        yield "missing_sku", "sku", ""
    if min(variant.stock) < 0:
        yield "negative_stock", "stock", f"the stock is {min(variant.stock)}"
    if variant.barcode and EXPONENT.fullmatch(variant.barcode):
        yield "barcode_exponent", "barcode", ""


def _metafields(product: Product) -> Iterator[Finding]:
    for key, source in REQUIRED_METAFIELDS.items():
        if getattr(product, source) and not product.metafields.get(key):
            yield _finding("missing_metafield", Slot(product.id, "metafield", key), "", f"{key} is blank")


def _collection(collection: Collection, store: Store) -> Iterator[Finding]:
    eligible, members = set(collection.eligible), set(collection.members)
    if collection.kind == "smart":
        # Its missing and stray members follow from the rule, so they are not issues of their own.
        if members != eligible:
            yield _finding("broken_collection_rule", Slot(collection.id, "rules"), collection.rules)
        return
    if collection.kind == "featured":
        if not members & eligible:
            yield _finding("empty_collection", Slot(collection.id, "members"), ())
    else:
        for absent in sorted(eligible - members):
            message = f"{store.products[absent].title} meets the criterion but is not a member"
            yield _finding("missing_from_collection", Slot(collection.id, "member", absent), False, message)
    for stray in sorted(members - eligible):
        message = f"{store.products[stray].title} is a member but fails the criterion"
        yield _finding("wrong_collection", Slot(collection.id, "member", stray), True, message)


def check_order(order: Order) -> Iterator[Finding]:
    waiting = order.financial_status == "paid" and order.fulfillment_status in ("unfulfilled", "partial")
    if waiting and order.age_days > MAX_ORDER_AGE:
        message = f"paid {order.age_days} days ago and still {order.fulfillment_status}"
        yield _finding("stuck_order", Slot(order.id, "fulfillment_status"), order.fulfillment_status, message)
