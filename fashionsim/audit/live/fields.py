"""For each field that can be edited: its value in a node, and the mutation that sets it."""

from collections.abc import Iterable
from typing import Any

from fashionsim.audit.live import operations
from fashionsim.audit.live.connection import Json, Refused
from fashionsim.audit.live.journal import Edit
from fashionsim.audit.live.shop import Shop, kind_of
from fashionsim.audit.live.translating import fulfillment_of, levels_of, rules_of
from fashionsim.audit.text import shown, visible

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
        mutate(operations.UPDATE_PRODUCT, product={"id": edit.part, move: [edit.record]})
    elif kind_of(edit.record) == "Collection":
        change = {"sourcesToUpdate": [_source(node, new)]} if field == "rules" else {_OWN[field]: new}
        mutate(operations.UPDATE_COLLECTION, collection={"id": edit.record, **change})
    elif field in _OWN:
        redirect = {"redirectNewHandle": True} if field == "handle" else {}
        mutate(operations.UPDATE_PRODUCT, product={"id": edit.record, _OWN[field]: new, **redirect})
    elif field.startswith("seo_"):  # Both, since the one left out may be cleared.
        seo = {name: text or "" for name, text in node["seo"].items()} | {field.removeprefix("seo_"): new}
        mutate(operations.UPDATE_PRODUCT, product={"id": edit.record, "seo": seo})
    elif field in _OF_VARIANT:
        cells = {"inventoryItem": {"sku": new}} if field == "sku" else {_OF_VARIANT[field]: new or None}
        mutate(operations.UPDATE_VARIANT, product=edit.record, variant={"id": edit.part, **cells})
    elif field == "published":
        mutate(operations.PUBLISH if new else operations.UNPUBLISH, id=edit.record, publication=edit.part)
    elif field == "alt_text":
        mutate(operations.UPDATE_FILE, file={"id": edit.part, "alt": new})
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
        shop.connection.mutate(operations.SET_STOCK, level=level | {"quantity": edit.new}, key=edit.id)
    except Refused as refusal:
        if refusal.code != "INVALID_QUANTITY_NEGATIVE":
            raise
        change = level | {"delta": edit.new - edit.old}  # how an undo gets back below 0
        shop.connection.mutate(operations.ADJUST_STOCK, change=change, key=f"{edit.id}-adjust")


def _set_images(shop: Shop, node: Json, edit: Edit) -> None:
    if isinstance(edit.new, dict):
        media = {
            "mediaContentType": "IMAGE",
            "originalSource": edit.new.get("url"),
            "alt": edit.new.get("alt"),
        }
        shop.connection.mutate(operations.UPDATE_PRODUCT, product={"id": edit.record}, media=[media])
        return
    # Taken off the product, and left among the shop's files.
    for added in (each for each in edit.old if each not in edit.new):
        shop.connection.mutate(
            operations.UPDATE_FILE, file={"id": added, "referencesToRemove": [edit.record]}
        )


def _set_metafield(shop: Shop, node: Json, edit: Edit) -> None:
    namespace, _, key = edit.part.partition(".")
    metafield = {"ownerId": edit.record, "namespace": namespace, "key": key}
    if not edit.new:
        shop.connection.mutate(operations.DELETE_METAFIELD, metafield=metafield)
        return
    # A definition decides the type, and Shopify refuses any other.
    found = shop.connection.query(operations.METAFIELD_DEFINITION, namespace=namespace, key=key)
    if not found["metafieldDefinition"]:
        metafield["type"] = _type_without_definition(edit)
    shop.connection.mutate(operations.SET_METAFIELD, metafield=metafield | {"value": edit.new})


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
    shipments = shop.pages(operations.SHIPMENTS, "fulfillmentOrders", id=edit.record)
    if not (waiting := [each["id"] for each in shipments if each["status"] in ("OPEN", "IN_PROGRESS")]):
        raise Refused("the order has nothing that this app may fulfil")
    for shipment in waiting:
        shop.connection.mutate(operations.FULFIL, shipment=shipment)
