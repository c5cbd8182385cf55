"""Sending one edit to a live shop, journalling it, and undoing it.

A node is a record as Shopify returns it.
"""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from fashionsim.audit.live import connection
from fashionsim.audit.live.connection import Connection, Credentials, Json, OutcomeUnknown, Refused, ShopError
from fashionsim.audit.live.journal import EditEntry, Journal, OutcomeEntry, read
from fashionsim.audit.live.shop import (
    ADJUST_STOCK,
    DELETE_METAFIELD,
    FULFIL,
    METAFIELD_DEFINITION,
    PUBLISH,
    SET_METAFIELD,
    SET_STOCK,
    SHIPMENTS,
    UNPUBLISH,
    UPDATE_COLLECTION,
    UPDATE_FILE,
    UPDATE_PRODUCT,
    UPDATE_VARIANT,
    ShopCache,
    ShopClient,
    fulfillment_of,
    kind_of,
    levels_of,
    rules_of,
)
from fashionsim.audit.merchant.rules import name_of_variant
from fashionsim.audit.records import Condition, Order, Product, Record, Slot, Store
from fashionsim.audit.text import before_and_after, format_money, quote_value, visible_text

_NODE_FIELDS = {
    "title": "title",
    "handle": "handle",
    "description": "descriptionHtml",
    "tags": "tags",
    "status": "status",
}
_VARIANT_FIELDS = {"price": "price", "compare_at_price": "compareAtPrice", "sku": "sku"}


def _value_of(node: Json, field: str, part: str = "", location: str = "") -> Any:
    """Read a field from a node. Unset text is "". Raises `Refused` if the variant or image is gone."""
    if field in _NODE_FIELDS:
        return node[_NODE_FIELDS[field]]
    if field in _VARIANT_FIELDS:
        return _part(node["variants"], part)[_VARIANT_FIELDS[field]] or ""
    match field:
        case "seo_title" | "seo_description":
            return node["seo"][field.removeprefix("seo_")] or ""
        case "published":
            return bool(node["publishedAt"])
        case "stock":
            if location not in (levels := levels_of(_part(node["variants"], part))):
                raise Refused("the variant is not stocked at that location")
            return levels[location]
        case "alt_text":
            return _part(node["media"], part)["alt"] or ""
        case "images":
            return [each["id"] for each in node["media"]]
        case "metafield":
            return _metafield(node, part).get("value", "")
        case "member":
            return any(each["id"] == part for each in node["products"])
        case "rules":
            return rules_of(node)
        case _:
            return fulfillment_of(node)


def current_value(node: Json, edit: EditEntry) -> Any:
    return _value_of(node, edit.field, edit.part, edit.location)


def _with_metafield_type(node: Json, edit: EditEntry) -> EditEntry:
    """Return the edit with its metafield's current type, if the metafield is set."""
    if edit.field == "metafield" and (metafield := _metafield(node, edit.part)):
        return edit.model_copy(update={"metafield_type": metafield["type"]})
    return edit


def _is_applied(node: Json, edit: EditEntry) -> bool:
    """Whether the field is as the edit would leave it, apart from Shopify's own normalization."""
    value, new = current_value(node, edit), edit.new
    if edit.field == "images" and isinstance(new, dict):
        added = [each["alt"] or "" for each in node["media"] if each["id"] not in edit.old]
        return added == [new.get("alt")]
    if edit.field == "tags":
        return sorted(value) == sorted(new)
    if edit.field in ("price", "compare_at_price"):
        return float(value or 0) == float(new or 0)
    if edit.field == "description" and value != edit.old:
        return visible_text(value) == visible_text(new)
    return bool(value == new)


def _send_mutation(shop: ShopClient, node: Json, edit: EditEntry) -> None:
    """Send the mutation for an edit. `node` is its record as just read."""
    mutate, field, new = shop.connection.mutate, edit.field, edit.new
    if kind_of(edit.record) == "Order":
        _fulfil(shop, edit)
    elif field == "member":
        move = "collectionsToJoin" if new else "collectionsToLeave"
        mutate(UPDATE_PRODUCT, product={"id": edit.part, move: [edit.record]})
    elif kind_of(edit.record) == "Collection":
        change = {"sourcesToUpdate": [_source(node, new)]} if field == "rules" else {_NODE_FIELDS[field]: new}
        mutate(UPDATE_COLLECTION, collection={"id": edit.record, **change})
    elif field in _NODE_FIELDS:
        redirect = {"redirectNewHandle": True} if field == "handle" else {}
        mutate(UPDATE_PRODUCT, product={"id": edit.record, _NODE_FIELDS[field]: new, **redirect})
    elif field.startswith("seo_"):  # Both, since the one left out may be cleared.
        seo = {name: text or "" for name, text in node["seo"].items()} | {field.removeprefix("seo_"): new}
        mutate(UPDATE_PRODUCT, product={"id": edit.record, "seo": seo})
    elif field in _VARIANT_FIELDS:
        cells = {"inventoryItem": {"sku": new}} if field == "sku" else {_VARIANT_FIELDS[field]: new or None}
        mutate(UPDATE_VARIANT, product=edit.record, variant={"id": edit.part, **cells})
    elif field == "published":
        mutate(PUBLISH if new else UNPUBLISH, id=edit.record, publication=edit.part)
    elif field == "alt_text":
        mutate(UPDATE_FILE, file={"id": edit.part, "alt": new})
    else:
        {"stock": _set_stock, "images": _set_images, "metafield": _set_metafield}[field](shop, node, edit)


def _part(nodes: Iterable[Json], gid: str) -> Json:
    for node in nodes:
        if node["id"] == gid:
            return node
    raise Refused("it is no longer in the shop")


def _metafield(node: Json, name: str) -> Json:
    return next((each for each in node["metafields"] if f"{each['namespace']}.{each['key']}" == name), {})


def _set_stock(shop: ShopClient, node: Json, edit: EditEntry) -> None:
    item = _part(node["variants"], edit.part)["inventoryItem"]["id"]
    level = {"inventoryItemId": item, "locationId": edit.location, "changeFromQuantity": edit.old}
    try:
        shop.connection.mutate(SET_STOCK, level=level | {"quantity": edit.new}, key=edit.id)
    except Refused as refusal:
        if refusal.code != "INVALID_QUANTITY_NEGATIVE":
            raise
        change = level | {"delta": edit.new - edit.old}  # How an undo gets back below 0.
        shop.connection.mutate(ADJUST_STOCK, change=change, key=f"{edit.id}-adjust")


def _set_images(shop: ShopClient, node: Json, edit: EditEntry) -> None:
    if isinstance(edit.new, dict):
        media = {
            "mediaContentType": "IMAGE",
            "originalSource": edit.new.get("url"),
            "alt": edit.new.get("alt"),
        }
        shop.connection.mutate(UPDATE_PRODUCT, product={"id": edit.record}, media=[media])
        return
    # Taken off the product, and left among the shop's files.
    for added in (each for each in edit.old if each not in edit.new):
        shop.connection.mutate(UPDATE_FILE, file={"id": added, "referencesToRemove": [edit.record]})


def _set_metafield(shop: ShopClient, node: Json, edit: EditEntry) -> None:
    namespace, _, key = edit.part.partition(".")
    metafield = {"ownerId": edit.record, "namespace": namespace, "key": key}
    if not edit.new:
        shop.connection.mutate(DELETE_METAFIELD, metafield=metafield)
        return
    # A definition decides the type, and Shopify refuses any other.
    found = shop.connection.query(METAFIELD_DEFINITION, namespace=namespace, key=key)
    if not found["metafieldDefinition"]:
        metafield["type"] = _type_without_definition(edit)
    shop.connection.mutate(SET_METAFIELD, metafield=metafield | {"value": edit.new})


def _type_without_definition(edit: EditEntry) -> str:
    if edit.metafield_type:
        return edit.metafield_type
    if edit.undoes:
        raise Refused(
            f"this journal does not record the type of {edit.part}, whose value was {quote_value(edit.new)}:"
            " add a definition of that metafield in Shopify, and run undo again"
        )
    return "multi_line_text_field" if "\n" in edit.new else "single_line_text_field"


def _source(collection: Json, rules: list[dict[str, str]]) -> Json:
    source = collection["sources"][0]
    conditions = [
        {
            f"product{rule['column'].title()}": {
                "relation": rule["relation"].upper(),
                "values": [rule["condition"]],
                "matchType": "ANY",
            }
        }
        for rule in rules
    ]
    gone = [each["id"] for each in source["inclusion"]["conditions"]]
    inclusion = {"conditionsToDelete": gone, "conditionsToCreate": conditions}
    return {
        "condition": {
            "id": source["id"],
            "inclusion": inclusion | ({"matchType": "ALL"} if rules[1:] else {}),
        }
    }


def _fulfil(shop: ShopClient, edit: EditEntry) -> None:
    """Create one fulfilment for each location. Customers get no email."""
    shipments = shop.pages(SHIPMENTS, "fulfillmentOrders", id=edit.record)
    if not (waiting := [each["id"] for each in shipments if each["status"] in ("OPEN", "IN_PROGRESS")]):
        raise Refused("the order has nothing that this app may fulfil")
    for shipment in waiting:
        shop.connection.mutate(FULFIL, shipment=shipment)


class Writer:
    """Applies each edit at most once, never over someone else's change, and only after journalling it."""

    def __init__(self, shop: ShopClient, journal: Journal) -> None:
        self._shop, self.journal = shop, journal

    def apply(self, edit: EditEntry, node: Json) -> Json:
        """Apply an edit to the record that was just read as `node`, and return the record afterwards.

        Raises `Refused` if it was not applied. Any other `ShopError` may leave its outcome unrecorded.
        """
        if (value := current_value(node, edit)) != edit.old:
            raise Refused(f"someone has changed it since, to {quote_value(value)}")
        edit = _with_metafield_type(node, edit)
        self.journal.add(edit)
        node = self._send_with_retries(edit, node)
        # Stock moves by itself, and was set only if it still stood where it was read.
        value = edit.new if edit.field == "stock" else current_value(node, edit)
        self.journal.add(OutcomeEntry(id=edit.id, made=True, value=value))
        return node

    def _send_with_retries(self, edit: EditEntry, node: Json) -> Json:
        """Send the edit.

        With no clear reply, read the field back, and send it again only if it is not there.
        """
        tries = 0
        while True:
            try:
                _send_mutation(self._shop, node, edit)
                break
            except OutcomeUnknown as cause:
                time.sleep(connection.PAUSE * 2**tries)  # For a request that is still under way.
                node, tries = self._read_back(edit), tries + 1
                # Stock has its idempotency key, so it is sent again whatever it shows now.
                if edit.field != "stock" and _is_applied(node, edit):
                    return node
                changed_by_others = (
                    edit.field not in ("stock", "fulfillment_status")
                    and current_value(node, edit) != edit.old
                )
                # Any other edit is harmless if the first one arrives late. An image would be there twice.
                if changed_by_others or isinstance(edit.new, dict) or tries > connection.RETRIES:
                    raise _unknown_outcome(edit, cause) from None
            except ShopError as error:
                if tries:
                    raise _unknown_outcome(edit, error) from None
                if edit.field != "fulfillment_status":  # Another location's part may have gone.
                    self.journal.add(OutcomeEntry(id=edit.id, made=False, reason=str(error)))
                raise
        return self._read_back(edit)

    def _read_back(self, edit: EditEntry) -> Json:
        try:
            node = self._shop.fetch(edit.record)
            current_value(node, edit)
        except ShopError as error:
            raise _unknown_outcome(edit, error) from None
        return node


def _unknown_outcome(edit: EditEntry, cause: ShopError) -> OutcomeUnknown:
    return OutcomeUnknown(
        f"{cause}; the {edit.field} of {edit.name} may or may not have been saved, and is in the journal"
    )


class Change(NamedTuple):
    """One changed field, described for a person."""

    name: str
    field: str
    old: object
    new: object

    def __str__(self) -> str:
        return f"{self.name}, {self.field}: {before_and_after(_as_text(self.old), _as_text(self.new))}"


def describe_change(store: Store, record: Record, slot: Slot, old: Any, new: Any) -> Change:
    name, which = f"Order {record.id}" if isinstance(record, Order) else record.title, slot.part
    if isinstance(record, Product):
        parts = {each.id: name_of_variant(each) for each in record.variants}
        parts |= {each.id: f"image {at}" for at, each in enumerate(record.images, 1)}
        which = parts.get(slot.part, slot.part)
    elif slot.part:
        which = store.products[slot.part].title
    if slot.field == "stock":
        at = _changed_location(old, new)
        which, old, new = ", ".join(filter(None, (which, store.locations[at]))), old[at], new[at]
    return Change(f"{name} ({which})" if which else name, slot.field, old, new)


def entry_for(cache: ShopCache, edited: Record, slot: Slot, old: Any, new: Any, name: str) -> EditEntry:
    """Build the journal's entry for a change.

    Its old value is the one last read, exactly as Shopify gave it.
    """
    part, location = cache.gids.get(slot.part, slot.part), ""
    match slot.field:
        case "published":
            if not (part := cache.shop.publication):
                raise Refused("publishing needs the write_publications scope")
        case "stock":
            at = _changed_location(old, new)
            location, new = cache.locations[cache.store.locations[at]], new[at]
        case "price" | "compare_at_price":
            new = _as_text(new)
        case "status":
            new = new.upper()
        case "tags":
            new = list(new)
        case "rules":
            new = [rule._asdict() for rule in new]
        case "images" if isinstance(edited, Product):
            new = {"url": new, "alt": edited.images[-1].alt_text}
    node = cache.nodes[edited.id]
    old = _value_of(node, slot.field, part, location)
    return EditEntry(
        record=node["id"], name=name, field=slot.field, part=part, location=location, old=old, new=new
    )


def _as_text(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    return "" if value is None else format_money(value) if isinstance(value, float) else str(value)


def _changed_location(old: tuple[int, ...], new: tuple[int, ...]) -> int:
    """Return the index of the location whose level changed."""
    return next(at for at, level in enumerate(old) if level != new[at])


class Undone(NamedTuple):
    result: Literal["restored", "unchanged", "skipped", "stays"]
    edit: EditEntry
    detail: str

    def __str__(self) -> str:
        return f"{self.result}: {self.edit.name}, {self.edit.field}: {self.detail}"


def undo(path: str | os.PathLike[str]) -> Iterator[Undone]:
    """Undo a journal's edits, newest first.

    The environment variables name the shop. It appends to the journal, so it can safely be run again.
    """
    entries = read(path)
    shop = ShopClient(Connection(Credentials.from_variables(), writable=True))
    writer = Writer(shop, Journal(Path(path), shop.name))
    refused = {key for key, outcome in entries.outcomes.items() if not outcome.made}
    undone = {edit.undoes for edit in entries.edits if edit.id in entries.outcomes.keys() - refused}
    for edit in reversed(entries.edits):
        if edit.undoes or edit.id in refused:
            continue
        if edit.id in undone:
            yield Undone("unchanged", edit, "it was undone before")
            continue
        try:
            yield _undo(shop, writer, edit, entries.outcomes.get(edit.id))
        except Refused as refusal:
            yield Undone("skipped", edit, str(refusal))


def _undo(shop: ShopClient, writer: Writer, edit: EditEntry, outcome: OutcomeEntry | None) -> Undone:
    if edit.field == "fulfillment_status" and outcome:
        return Undone("stays", edit, "a fulfilment is not undone: cancel it in Shopify if nothing was sent")
    node = shop.fetch(edit.record)
    if (value := current_value(node, edit)) == edit.old:
        return Undone("unchanged", edit, "it is as it was")
    if edit.field == "fulfillment_status":
        return _undo(shop, writer, edit, OutcomeEntry(id=edit.id, made=True))
    if not (value == outcome.value if outcome else _is_applied(node, edit)):
        raise Refused(
            f"someone has changed it since, to {quote_value(value)};"
            f" before the edit it was {quote_value(edit.old)}"
        )
    place = edit.model_dump(include={"record", "name", "field", "part", "location", "metafield_type"})
    writer.apply(EditEntry(**place, old=value, new=edit.old, undoes=edit.id), node)
    if edit.field == "images":
        return Undone(
            "restored", edit, "the added image is off the product, and stays among the shop's files"
        )
    old = [Condition(**rule) for rule in edit.old] if edit.field == "rules" else edit.old
    return Undone("restored", edit, quote_value(old))
