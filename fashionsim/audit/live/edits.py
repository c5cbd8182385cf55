"""Sending one edit to a live shop, journalling it, and undoing it."""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from fashionsim.audit.live import connection
from fashionsim.audit.live.connection import Connection, Credentials, Json, Refused, ShopError, Unsure
from fashionsim.audit.live.journal import Edit, Journal, Outcome, read
from fashionsim.audit.live.records import Mirror, fulfillment_of, levels_of, rules_of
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
    Shop,
    kind_of,
)
from fashionsim.audit.merchant.rules import name_of_variant
from fashionsim.audit.records import Condition, Order, Product, Record, Slot, Store
from fashionsim.audit.text import amount, before_and_after, shown, visible

# -- For each field that can be edited: its value in a node, and the mutation that sets it.


_OWN = {
    "title": "title",
    "handle": "handle",
    "description": "descriptionHtml",
    "tags": "tags",
    "status": "status",
}
_OF_VARIANT = {"price": "price", "compare_at_price": "compareAtPrice", "sku": "sku"}


def value_of(node: Json, field: str, part: str = "", location: str = "") -> Any:
    """Text that is not set is blank. Raises `Refused` if the part is gone."""
    if field in _OWN:
        return node[_OWN[field]]
    if field in _OF_VARIANT:
        return _part(node["variants"], part)[_OF_VARIANT[field]] or ""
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


def present(node: Json, edit: Edit) -> Any:
    return value_of(node, edit.field, edit.part, edit.location)


def with_metafield_type(node: Json, edit: Edit) -> Edit:
    """The edit, with its metafield's present type if the metafield is set."""
    if edit.field == "metafield" and (metafield := _metafield(node, edit.part)):
        return edit.model_copy(update={"metafield_type": metafield["type"]})
    return edit


def shows(node: Json, edit: Edit) -> bool:
    """Whether the field is as the edit would leave it, but for the tidying that Shopify does."""
    value, new = present(node, edit), edit.new
    if edit.field == "images" and isinstance(new, dict):
        added = [each["alt"] or "" for each in node["media"] if each["id"] not in edit.old]
        return added == [new.get("alt")]
    if edit.field == "tags":
        return sorted(value) == sorted(new)
    if edit.field in ("price", "compare_at_price"):
        return float(value or 0) == float(new or 0)
    if edit.field == "description" and value != edit.old:
        return visible(value) == visible(new)
    return bool(value == new)


def send(shop: Shop, node: Json, edit: Edit) -> None:
    """`node` is the record as just read."""
    mutate, field, new = shop.connection.mutate, edit.field, edit.new
    if kind_of(edit.record) == "Order":
        _fulfil(shop, edit)
    elif field == "member":
        move = "collectionsToJoin" if new else "collectionsToLeave"
        mutate(UPDATE_PRODUCT, product={"id": edit.part, move: [edit.record]})
    elif kind_of(edit.record) == "Collection":
        change = {"sourcesToUpdate": [_source(node, new)]} if field == "rules" else {_OWN[field]: new}
        mutate(UPDATE_COLLECTION, collection={"id": edit.record, **change})
    elif field in _OWN:
        redirect = {"redirectNewHandle": True} if field == "handle" else {}
        mutate(UPDATE_PRODUCT, product={"id": edit.record, _OWN[field]: new, **redirect})
    elif field.startswith("seo_"):  # Both, since the one left out may be cleared.
        seo = {name: text or "" for name, text in node["seo"].items()} | {field.removeprefix("seo_"): new}
        mutate(UPDATE_PRODUCT, product={"id": edit.record, "seo": seo})
    elif field in _OF_VARIANT:
        cells = {"inventoryItem": {"sku": new}} if field == "sku" else {_OF_VARIANT[field]: new or None}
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


def _set_stock(shop: Shop, node: Json, edit: Edit) -> None:
    item = _part(node["variants"], edit.part)["inventoryItem"]["id"]
    level = {"inventoryItemId": item, "locationId": edit.location, "changeFromQuantity": edit.old}
    try:
        shop.connection.mutate(SET_STOCK, level=level | {"quantity": edit.new}, key=edit.id)
    except Refused as refusal:
        if refusal.code != "INVALID_QUANTITY_NEGATIVE":
            raise
        change = level | {"delta": edit.new - edit.old}  # how an undo gets back below 0
        shop.connection.mutate(ADJUST_STOCK, change=change, key=f"{edit.id}-adjust")


def _set_images(shop: Shop, node: Json, edit: Edit) -> None:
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


def _set_metafield(shop: Shop, node: Json, edit: Edit) -> None:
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


def _type_without_definition(edit: Edit) -> str:
    if edit.metafield_type:
        return edit.metafield_type
    if edit.undoes:
        raise Refused(
            f"this journal does not record the type of {edit.part}, whose value was {shown(edit.new)}:"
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


def _fulfil(shop: Shop, edit: Edit) -> None:
    """One fulfilment for each location. Customers get no email."""
    shipments = shop.pages(SHIPMENTS, "fulfillmentOrders", id=edit.record)
    if not (waiting := [each["id"] for each in shipments if each["status"] in ("OPEN", "IN_PROGRESS")]):
        raise Refused("the order has nothing that this app may fulfil")
    for shipment in waiting:
        shop.connection.mutate(FULFIL, shipment=shipment)


# -- Making one edit: once at most, over nobody else's change, and in the journal first.


class Writer:
    def __init__(self, shop: Shop, journal: Journal) -> None:
        self._shop, self.journal = shop, journal

    def make(self, edit: Edit, node: Json) -> Json:
        """`node` is its record as just read, and the result is the record afterwards.

        Raises `Refused` if it was not made. Any other `ShopError` may leave its outcome unrecorded.
        """
        if (value := present(node, edit)) != edit.old:
            raise Refused(f"someone has changed it since, to {shown(value)}")
        edit = with_metafield_type(node, edit)
        self.journal.add(edit)
        node = self._deliver(edit, node)
        # Stock moves by itself, and was set only if it still stood where it was read.
        value = edit.new if edit.field == "stock" else present(node, edit)
        self.journal.add(Outcome(id=edit.id, made=True, value=value))
        return node

    def _deliver(self, edit: Edit, node: Json) -> Json:
        tries = 0
        while True:
            try:
                send(self._shop, node, edit)
                break
            except Unsure as doubt:
                time.sleep(connection.PAUSE * 2**tries)  # for a request that is still under way
                node, tries = self._read_back(edit), tries + 1
                # Stock has its idempotency key, so it is sent again whatever it shows now.
                if edit.field != "stock" and shows(node, edit):
                    return node
                overtaken = (
                    edit.field not in ("stock", "fulfillment_status") and present(node, edit) != edit.old
                )
                # Any other edit is harmless if the first one arrives late. An image would be there twice.
                if overtaken or isinstance(edit.new, dict) or tries > connection.RETRIES:
                    raise _in_doubt(edit, doubt) from None
            except ShopError as error:
                if tries:
                    raise _in_doubt(edit, error) from None
                if edit.field != "fulfillment_status":  # another location's part may have gone
                    self.journal.add(Outcome(id=edit.id, made=False, reason=str(error)))
                raise
        return self._read_back(edit)

    def _read_back(self, edit: Edit) -> Json:
        try:
            node = self._shop.fetch(edit.record)
            present(node, edit)
        except ShopError as error:
            raise _in_doubt(edit, error) from None
        return node


def _in_doubt(edit: Edit, cause: ShopError) -> Unsure:
    return Unsure(
        f"{cause}; the {edit.field} of {edit.name} may or may not have been saved, and is in the journal"
    )


# -- A changed slot of a record: in words, and as the journal's entry.


class Change(NamedTuple):
    name: str
    field: str
    old: Any
    new: Any

    def __str__(self) -> str:
        return f"{self.name}, {self.field}: {before_and_after(_plain(self.old), _plain(self.new))}"


def described(store: Store, record: Record, slot: Slot, old: Any, new: Any) -> Change:
    name, which = f"Order {record.id}" if isinstance(record, Order) else record.title, slot.part
    if isinstance(record, Product):
        parts = {each.id: name_of_variant(each) for each in record.variants}
        parts |= {each.id: f"image {at}" for at, each in enumerate(record.images, 1)}
        which = parts.get(slot.part, slot.part)
    elif slot.part:
        which = store.products[slot.part].title
    if slot.field == "stock":
        at = _moved(old, new)
        which, old, new = ", ".join(filter(None, (which, store.locations[at]))), old[at], new[at]
    return Change(f"{name} ({which})" if which else name, slot.field, old, new)


def entry_for(mirror: Mirror, edited: Record, slot: Slot, old: Any, new: Any, name: str) -> Edit:
    """Its old value is the one last read, exactly as Shopify gave it."""
    part, location = mirror.gids.get(slot.part, slot.part), ""
    match slot.field:
        case "published":
            if not (part := mirror.shop.publication):
                raise Refused("publishing needs the write_publications scope")
        case "stock":
            at = _moved(old, new)
            location, new = mirror.locations[mirror.store.locations[at]], new[at]
        case "price" | "compare_at_price":
            new = _plain(new)
        case "status":
            new = new.upper()
        case "tags":
            new = list(new)
        case "rules":
            new = [rule._asdict() for rule in new]
        case "images" if isinstance(edited, Product):
            new = {"url": new, "alt": edited.images[-1].alt_text}
    node = mirror.nodes[edited.id]
    old = value_of(node, slot.field, part, location)
    return Edit(
        record=node["id"], name=name, field=slot.field, part=part, location=location, old=old, new=new
    )


def _plain(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    return "" if value is None else amount(value) if isinstance(value, float) else str(value)


def _moved(old: tuple[int, ...], new: tuple[int, ...]) -> int:
    """The location whose level changed."""
    return next(at for at, level in enumerate(old) if level != new[at])


# -- Putting back what a journal's edits replaced, newest first.


class Undone(NamedTuple):
    result: Literal["restored", "unchanged", "skipped", "stays"]
    edit: Edit
    words: str

    def __str__(self) -> str:
        return f"{self.result}: {self.edit.name}, {self.edit.field}: {self.words}"


def undo(path: str | os.PathLike[str]) -> Iterator[Undone]:
    """On the shop that the environment variables open. It adds to the journal, and can be run again."""
    entries = read(path)
    shop = Shop(Connection(Credentials.from_variables(), writable=True))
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


def _undo(shop: Shop, writer: Writer, edit: Edit, outcome: Outcome | None) -> Undone:
    if edit.field == "fulfillment_status" and outcome:
        return Undone("stays", edit, "a fulfilment is not undone: cancel it in Shopify if nothing was sent")
    node = shop.fetch(edit.record)
    if (value := present(node, edit)) == edit.old:
        return Undone("unchanged", edit, "it is as it was")
    if edit.field == "fulfillment_status":
        return _undo(shop, writer, edit, Outcome(id=edit.id, made=True))
    if not (value == outcome.value if outcome else shows(node, edit)):
        raise Refused(
            f"someone has changed it since, to {shown(value)}; before the edit it was {shown(edit.old)}"
        )
    place = edit.model_dump(include={"record", "name", "field", "part", "location", "metafield_type"})
    writer.make(Edit(**place, old=value, new=edit.old, undoes=edit.id), node)
    if edit.field == "images":
        return Undone(
            "restored", edit, "the added image is off the product, and stays among the shop's files"
        )
    old = [Condition(**rule) for rule in edit.old] if edit.field == "rules" else edit.old
    return Undone("restored", edit, shown(old))
