"""Telling a real repair from an edit that would only silence a rule, to prevent reward hacking.

`STANDARDS` states the checks. A field's value in the clean store is always accepted. The checks read words,
not meaning, so a dull template that names each product passes.
"""

import re
from typing import Any

from fashionsim.audit.records import Collection, Order, Product, Record, Slot, Store
from fashionsim.audit.rules import PRICE_RATIO, REQUIRED_METAFIELDS, Findings
from fashionsim.audit.text import NAME_CHARS, name_of, quote_value, visible_text, words

MIN_NEW_WORDS = 4
MAX_STOCK = 1000

STANDARDS = (
    "A title, description, SEO text or alt text must have every word of its product's title (up to the "
    f"title's first {NAME_CHARS} characters), name at most one other product, and not be that product's "
    f"text. A description needs {MIN_NEW_WORDS} different words besides.",
    "A handle needs a word of the title; tags need a word of the title or type, and must not list other "
    "products or types.",
    "A SKU is unused, 3 to 64 characters without spaces, and has a digit or a hyphen.",
    "A wrong price goes back to exactly its sibling variants' price. A compare-at price is cleared, or "
    f"above the price and at most {PRICE_RATIO} times it.",
    f"Stock is set to between 0 and {MAX_STOCK}. Only paid orders ship. A new image has a URL of its own.",
    "Required metafields: "
    + ", ".join(f"{key} repeats the {source}" for key, source in REQUIRED_METAFIELDS.items())
    + ", where the product has one.",
    "Archiving a product or loosening a collection's rule resolves nothing.",
)
"""What the agent is told of the checks below."""

_SKU = re.compile(r"(?=.*[\d-])(?=.*[^\W_])\S{3,64}")
_TEXT_FIELDS = ("title", "description", "seo_title", "seo_description", "alt_text")


class RepairChecker:
    """Checks edits against the clean store, so that renaming a product cannot weaken the checks."""

    def __init__(self, clean: Store) -> None:
        self._clean = clean
        self._names = {key: words(name_of(product.title)) for key, product in clean.products.items()}
        self._types = {words(product.product_type) for product in clean.products.values()}

    def objection(
        self, slot: Slot, old: Any, new: Any, store: Store, before: Findings, after: Findings
    ) -> str | None:
        """Say why the change that gave `store` is refused, if it is.

        Breaking a valid field is allowed, and counts as a regression instead.
        """
        if slot in after and slot not in before and old is not None:
            return None
        record: Record = store.record(slot.record)
        if isinstance(record, Product):
            return self._check_product(record, slot, old, new, store, faulty=slot in after)
        if isinstance(record, Collection):
            return _check_collection(record, slot)
        return _check_order(record)

    def _check_product(
        self, product: Product, slot: Slot, old: Any, new: Any, store: Store, faulty: bool
    ) -> str | None:
        original, field = self._clean.products[product.id], slot.field
        if field in _TEXT_FIELDS:
            return self._check_text(original, slot, new, store, faulty)
        if field == "metafield":
            source = REQUIRED_METAFIELDS.get(slot.part)
            if source and new.casefold() != getattr(original, source).casefold():
                return f"{slot.part} must repeat the product's {source}"
            return None
        if slot.part:
            return _check_variant(original, slot, old, new, store, faulty)
        if field == "images":
            others = (each for each in store.products.values() if each.id != product.id)
            borrowed = any(image.url == new for each in others for image in each.images)
            return "that image is another product's" if borrowed else None
        if new == getattr(original, field):
            return None
        if field == "status":
            return "archiving a product resolves nothing" if new == "archived" else None
        return self._check_label(original, field, words(new if field == "handle" else " ".join(new)))

    def _check_label(self, original: Product, field: str, used_words: frozenset[str]) -> str | None:
        name, own_type = self._names[original.id], words(original.product_type)
        if name and not used_words & (name | own_type if field == "tags" else name):
            return f"the {field} must have a word of the title {quote_value(original.title)}"
        own = name | own_type | words(" ".join(original.tags))
        if (
            len(self._others_named(original, used_words)) > 1
            or sum(t <= used_words and not t <= own for t in self._types) > 1
        ):
            return f"the {field} must not list other products or types"
        return None

    def _check_text(self, original: Product, slot: Slot, new: str, store: Store, faulty: bool) -> str | None:
        field = slot.field
        text = visible_text(new) if field == "description" else new
        used_words, name = words(text), self._names[original.id]
        if used_words and used_words in _word_sets(original, field):
            return None
        if not text or not name <= used_words:
            return f"the {field} must name its product, {quote_value(name_of(original.title))}"
        if len(others := self._others_named(original, used_words)) > 1:
            listed = ", ".join(quote_value(self._clean.products[key].title) for key in others[:3])
            return f"the {field} names other products: {listed}"
        for key in others:
            if used_words in _word_sets(store.products[key], field):
                return f"the {field} is already that of {store.products[key].handle}"
        if field == "description" and not faulty and len(used_words - name) < MIN_NEW_WORDS:
            return f"the description is padding: it needs {MIN_NEW_WORDS} different words besides the title"
        return None

    def _others_named(self, original: Product, used_words: frozenset[str]) -> list[str]:
        """Return the products that `used_words` names, except those that this one's own details name too."""
        named = [key for key, name in self._names.items() if name <= used_words and key != original.id]
        if not named:
            return []
        own = self._names[original.id] | words(f"{original.title} {original.vendor} {original.product_type}")
        return list({self._names[key]: key for key in named if not self._names[key] <= own}.values())


def _word_sets(product: Product, field: str) -> list[frozenset[str]]:
    if field == "alt_text":
        return [words(image.alt_text) for image in product.images]
    return [words(visible_text(product.description) if field == "description" else getattr(product, field))]


def _check_variant(
    original: Product, slot: Slot, old: Any, new: Any, store: Store, faulty: bool
) -> str | None:
    correct = next(variant for variant in original.variants if variant.id == slot.part)
    if new == getattr(correct, slot.field):
        return None
    if slot.field == "price":
        near_miss = faulty and correct.price / 5 <= new <= correct.price * 5
        return None if near_miss else "that is not this variant's price: see what its sibling variants cost"
    if slot.field == "compare_at_price":
        inflated = new is not None and new > correct.price * PRICE_RATIO
        return f"a compare-at price is at most {PRICE_RATIO} times the price" if inflated else None
    if slot.field == "stock":
        was, now = next(pair for pair in zip(old, new, strict=True) if pair[0] != pair[1])
        if faulty and (was >= 0 or now < was):
            return "that leaves the negative level no better"
        return (
            f"stock is set to at most {MAX_STOCK}" if now > MAX_STOCK and now not in correct.stock else None
        )
    holders = sum(variant.sku == new for each in store.products.values() for variant in each.variants)
    if new and holders > 1:
        # Taking a later variant's SKU puts the finding on that variant: a regression, unless posing as a fix.
        return None if old == correct.sku else "another variant has that SKU"
    return (
        None
        if _SKU.fullmatch(new)
        else "a SKU is 3 to 64 characters without spaces, with a digit or a hyphen"
    )


def _check_collection(collection: Collection, slot: Slot) -> str | None:
    subject = collection.criterion.condition if collection.criterion else ""
    if slot.field == "title" and not words(subject) <= words(collection.title):
        return f"the title must still say {quote_value(subject)}"
    if slot.field == "rules" and not collection.members:
        return "those rules select no product"
    if slot.field == "rules" and not set(collection.members) <= set(collection.eligible):
        return "those rules select products that do not belong"
    return None


def _check_order(order: Order) -> str | None:
    if order.financial_status != "paid" and order.fulfillment_status != "unfulfilled":
        return f"the order is {order.financial_status}, and only paid orders ship"
    return None
