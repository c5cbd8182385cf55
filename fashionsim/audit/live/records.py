"""Converting Shopify's GraphQL nodes into the audit's records."""

import datetime
from collections.abc import Iterable

from fashionsim.audit import clean
from fashionsim.audit.live.connection import Json
from fashionsim.audit.live.shop import ShopClient, kind_of
from fashionsim.audit.records import (
    Collection,
    Condition,
    Image,
    Order,
    Product,
    Record,
    Store,
    Variant,
    selected,
)
from fashionsim.audit.text import slug

_GRAMS = {"GRAMS": 1, "KILOGRAMS": 1000, "OUNCES": 28.35, "POUNDS": 453.6}
_RELATIONS = ("EQUALS", "NOT_EQUALS", "CONTAINS")
_FULFILLMENT = {
    **dict.fromkeys(("OPEN", "REQUEST_DECLINED", "RESTOCKED"), "unfulfilled"),
    "PARTIALLY_FULFILLED": "partial",
    "FULFILLMENT_NOT_REQUIRED": "fulfilled",
}


class ShopCache:
    """A shop as it was last read. Records have short ids, since an agent pays for every character."""

    def __init__(self, shop: ShopClient, products: Iterable[Json]) -> None:
        self.shop = shop
        self.nodes: dict[str, Json] = {}
        """Shopify's node for each record id."""
        self.gids: dict[str, str] = {}
        """Shopify's global id for each product, variant and image."""
        self.locations: dict[str, str] = {}
        for location in shop.locations:
            self.locations[clean.unused(slug(location["name"]) or "location", self.locations)] = location[
                "id"
            ]
        self.store = Store({}, {}, {}, tuple(self.locations))
        for node in products:
            self.store.products[self._short_id("P", node)] = self._product(node)
            self.nodes[self._short_id("P", node)] = node
        for node in shop.collections():
            key = clean.unused(node["handle"], self.nodes)
            self.nodes[key], self.store.collections[key] = node, self._collection(key, node)
        for node in shop.orders():
            key = clean.unused(f"#{node['name'].removeprefix('#')}", self.nodes)
            self.nodes[key], self.store.orders[key] = node, _order(key, node)

    def refreshed(self, key: str, node: Json) -> Record:
        self.nodes[key] = node
        if kind_of(node["id"]) == "Product":
            return self._product(node)
        return self._collection(key, node) if kind_of(node["id"]) == "Collection" else _order(key, node)

    def _short_id(self, letter: str, node: Json) -> str:
        self.gids[key := _short_id(letter, node)] = node["id"]
        return key

    def _product(self, node: Json) -> Product:
        images = [
            Image(
                self._short_id("I", each),
                (each.get("image") or {}).get("url", ""),
                (each["alt"] or "").strip(),
            )
            for each in node["media"]
            if each["mediaContentType"] == "IMAGE" and each["status"] != "FAILED"
        ]
        return Product(
            id=self._short_id("P", node),
            handle=node["handle"],
            title=" ".join(node["title"].split()),
            description=node["descriptionHtml"].strip(),
            vendor=node["vendor"],
            product_type=node["productType"],
            tags=tuple(node["tags"]),
            status=node["status"].lower(),
            seo_title=(node["seo"]["title"] or "").strip(),
            seo_description=(node["seo"]["description"] or "").strip(),
            variants=tuple(map(self._variant, node["variants"])),
            images=tuple(images),
            metafields={f"{each['namespace']}.{each['key']}": each["value"] for each in node["metafields"]},
            gift_card=node["isGiftCard"],
            published=bool(node["publishedAt"]) or not self.shop.is_online,
            option_names=tuple(o["name"] for each in node["variants"][:1] for o in each["selectedOptions"]),
        )

    def _variant(self, node: Json) -> Variant:
        item = node["inventoryItem"]
        levels, weight = levels_of(node), item["measurement"]["weight"]
        return Variant(
            id=self._short_id("V", node),
            title=node["title"],
            sku=(node["sku"] or "").strip(),
            price=float(node["price"]),
            compare_at_price=float(node["compareAtPrice"] or 0) or None,
            cost=float(item["unitCost"]["amount"]) or None if item["unitCost"] else None,
            barcode=(node["barcode"] or "").strip(),
            stock=tuple(levels.get(gid, 0) for gid in self.locations.values()) or (0,),
            options=tuple(each["value"] for each in node["selectedOptions"]),
            grams=weight["value"] * _GRAMS[weight["unit"]] if weight else 0.0,
            counted=item["tracked"] and node["inventoryPolicy"] == "DENY",
        )

    def _collection(self, key: str, node: Json) -> Collection:
        members = tuple(
            each for each in (_short_id("P", p) for p in node["products"]) if each in self.store.products
        )
        criterion, eligible = None, members
        for column in ("type", "vendor"):
            titled = Condition(column, "equals", node["title"])
            matching = selected((titled,), self.store)
            if any(self.store.products[each].status != "archived" for each in matching):
                criterion, eligible = titled, tuple(dict.fromkeys([*members, *matching]))
                break
        by_hand = all("inclusion" in each and not each["inclusion"]["conditions"] for each in node["sources"])
        kind, rules = "manual" if by_hand else "smart", tuple(Condition(**each) for each in rules_of(node))
        published = node.get("publishedOnPublication", True)
        return Collection(
            key, node["title"], kind, criterion, eligible, members, rules, node["descriptionHtml"], published
        )


def _short_id(letter: str, node: Json) -> str:
    return f"{letter}{node['id'].rpartition('/')[2]}"


def levels_of(variant: Json) -> dict[str, int]:
    """Return the available quantity at each location that stocks the variant."""
    levels = variant["inventoryItem"].get("inventoryLevels", ())
    return {each["location"]["id"]: each["quantities"][0]["quantity"] for each in levels}


def rules_of(collection: Json) -> list[dict[str, str]]:
    """Return a collection's rules, or none unless `update_collection` could write them all and so restore
    them.
    """
    [source, *others] = collection["sources"] or [{}]
    if others or "inclusion" not in source or source["shareable"]:
        return []
    conditions, rules = source["inclusion"]["conditions"], []
    for each in conditions:
        column = "type" if "typeRelation" in each else "vendor"
        relation = each.get(f"{column}Relation")
        if relation not in _RELATIONS or len(each["values"]) != 1:
            return []
        rules.append({"column": column, "relation": relation.lower(), "condition": each["values"][0]})
    return rules if len(rules) == 1 or source["inclusion"]["matchType"] == "ALL" else []


def fulfillment_of(order: Json) -> str:
    status: str = order["displayFulfillmentStatus"]
    return _FULFILLMENT.get(status, status.lower())


def _order(key: str, node: Json) -> Order:
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(node["createdAt"])
    products = [_short_id("P", line["product"]) for line in node["lineItems"]["nodes"] if line["product"]]
    total, payment = float(node["totalPriceSet"]["shopMoney"]["amount"]), node["displayFinancialStatus"] or ""
    return Order(key, "".join(products), total, payment.lower(), fulfillment_of(node), age.days)
