"""The commands on a live shop, and which edits it accepts.

A few commands differ, since a live shop has its own locations and sales channels. There is no clean copy to
check an edit against, so the riskier kinds need the user's permission.
"""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from fashionsim.audit import edits, queries
from fashionsim.audit.command_base import AnyCase, Command, find_product
from fashionsim.audit.commands import COMMANDS
from fashionsim.audit.merchant.repairs import without_copy_mark, without_debris
from fashionsim.audit.records import Changes, Collection, Order, Product, Record, Shop, Store
from fashionsim.audit.repair_checks import MAX_STOCK, STANDARDS, RepairChecker
from fashionsim.audit.rules import PRICE_RATIO, Finding, Findings
from fashionsim.audit.text import read_description
from fashionsim.core.errors import InputError, did_you_mean

_Location = Annotated[str, AnyCase, Field(max_length=255, description="As query_inventory names it.")]

KINDS = {
    "prices": ("price", "compare_at_price"),
    "stock": ("stock",),
    "images": ("images",),
    "status": ("status", "published"),
    "orders": ("fulfillment_status",),
}
"""What `allow` may name, and the fields of each."""

LIVE_STANDARDS = (
    *STANDARDS[:3],
    f"A price changes only to repair it. A compare-at price is cleared, or at most {PRICE_RATIO} times it.",
    f"Stock is set to between 0 and {MAX_STOCK}. Only paid orders ship.",
    "An edit that would make a new issue is refused, and so is archiving a product.",
    "This is a real shop: say nothing of a product that you do not know.",
)

_KIND_OF = {field: kind for kind, own in KINDS.items() for field in own}
_NO_COMMAND = ("barcode", "gtin", "options", "identity")


class QueryProducts(queries.QueryProducts):
    """List products, drafts too, with a digest of each."""

    status: Annotated[Literal["active", "draft", "archived", "unlisted"], AnyCase] | None = None  # type: ignore[assignment]


class QueryInventory(queries.QueryInventory):
    """List each variant's stock at each location."""

    location_id: _Location | None = None  # type: ignore[assignment]


class AdjustInventory(edits.AdjustInventory):
    """Set a variant's stock at one location."""

    location_id: _Location  # type: ignore[assignment]


class AddProductImage(edits.AddProductImage):
    """Add an image with its alt text. Shopify fetches the URL, so it must be a real picture of it."""


class UpdateMetafield(edits.UpdateMetafield):
    """Set a product's metafield to a value of its type. A blank value deletes it."""

    type: edits.Name | None = Field(
        None, description="Ignored: a metafield has its definition's type or keeps its own, or else is text."
    )


class PublishProduct(edits.PublishProduct):
    """Make a product active, and put it on the online store."""

    def edited(self, shop: Shop) -> Product:
        return find_product(shop, self.product_id)._replace(status="active", published=True)


LIVE_COMMANDS: dict[str, type[Command]] = COMMANDS | {
    "query_products": QueryProducts,
    "query_inventory": QueryInventory,
    "adjust_inventory": AdjustInventory,
    "add_product_image": AddProductImage,
    "update_metafield": UpdateMetafield,
    "publish_product": PublishProduct,
}


def allowed_kinds(names: Iterable[str]) -> frozenset[str]:
    kinds = [f"{name}s" if f"{name}s" in KINDS else name for name in map(str.lower, names)]
    if unknown := [name for name in kinds if name not in KINDS]:
        raise InputError(
            *(
                f"--allow takes {', '.join(KINDS)}, and not {name!r}{did_you_mean(name, KINDS)}"
                for name in unknown
            )
        )
    return frozenset(kinds)


def missing_permission(field: str, allowed: frozenset[str]) -> str:
    """Return the kind of permission that an edit of this field lacks, or ""."""
    return kind if (kind := _KIND_OF.get(field, "")) not in allowed else ""


def obstacle(finding: Finding, store: Store, allowed: frozenset[str]) -> str:
    """Say what keeps an issue out of the task, worded to follow "issues that", or return ""."""
    if not _is_repairable(finding, store):
        return "no command can repair"
    if finding.rule == "markup_debris":
        _, debris = read_description(without_debris(store.products[finding.slot.record].description))
        if debris:
            return "are markup whose removal could change what a shopper sees"
    kind = missing_permission(finding.slot.field, allowed)
    return f"need --allow {kind}" if kind else ""


def _is_repairable(finding: Finding, store: Store) -> bool:
    """Whether a command can repair the issue without making up a code whose digits are lost."""
    if collection := store.collections.get(finding.slot.record):
        return bool(collection.eligible) and (collection.kind != "smart" or bool(collection.rules))
    return finding.slot.field not in _NO_COMMAND and finding.rule != "sku_exponent"


def objection(old: Record, changed: Changes, store: Store, before: Findings, after: Findings) -> str | None:
    """Say why the edit of the record `old` that gave `store` is refused, if it is."""
    for slot in after.keys() - before.keys():
        return f"that would make a new issue: {after[slot].message}"
    if isinstance(old, Product):  # This stands in for the clean store's record.
        old = old._replace(title=without_copy_mark(old.title), description=without_debris(old.description))
    checker, record = RepairChecker(store.with_record(old)), store.record(old.id)
    for slot, (was, new) in changed.items():
        if slot.field == "price":
            why = None if slot in before and slot not in after else "a price changes only to repair it"
        elif slot.field == "compare_at_price" and isinstance(record, Product):
            price = next(each.price for each in record.variants if each.id == slot.part)
            inflated = new and new > price * PRICE_RATIO
            why = f"a compare-at price is at most {PRICE_RATIO} times the price" if inflated else None
        elif slot.field == "metafield":
            why = None if slot.part.startswith("custom.") else "only metafields under custom can be edited"
        elif slot.field == "rules" and isinstance(old, Collection) and not old.rules:
            why = (
                "its conditions are of a kind that update_collection cannot write, so change them in Shopify"
            )
        elif isinstance(record, Order) and (new != "fulfilled" or was not in ("unfulfilled", "partial")):
            why = "only a waiting order can be changed, and only to fulfilled"
        else:
            why = (
                None if slot.field == "published" else checker.objection(slot, was, new, store, before, after)
            )
        if why:
            return why
    return None
