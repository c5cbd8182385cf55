"""The audit's built-in policies. They see only observations, and the thresholds that the first publishes."""

import random
import statistics
from collections.abc import Callable, Generator, Iterator
from typing import Literal

from fashionsim.audit import clean, rules
from fashionsim.audit.commands import COMMANDS
from fashionsim.audit.models import AuditAction, AuditObservation
from fashionsim.audit.queries import MAX_PAGE, CollectionSummary, OrderSummary, ProductSummary, StockLevels
from fashionsim.audit.records import LOCATIONS

Script = Generator[AuditAction, AuditObservation, None]


def action(command: str, **params: object) -> AuditAction:
    return AuditAction(command=command, params=params)


class ScriptedAgent:
    """Reads the lists, works out each fault for itself, and repairs it with one command."""

    def __init__(self, script: Callable[[], Script] | None = None) -> None:
        self._new_script = script or _script
        self._script: Script | None = None
        self._expected_step = -1

    def __call__(self, observation: AuditObservation) -> AuditAction:
        # If someone else took a step in between, what it has read may be out of date.
        in_turn = observation.metadata["step"] == self._expected_step
        self._expected_step = observation.metadata["step"] + 1
        if self._script and in_turn:
            return self._script.send(observation)
        self._script = self._new_script()
        return next(self._script)


def _script() -> Script:
    while True:
        counts = (yield action("query_store_health")).data["counts"]
        products: list[ProductSummary] = []
        page = 1
        while page:
            listing = (yield action("query_products", limit=MAX_PAGE, page=page)).data
            products, page = products + listing["products"], listing["next_page"]
        repairs = list(_product_repairs(products))
        if counts.get("inventory", 0) > sum("sku" in repair.params for repair in repairs):
            repairs += _stock_repairs((yield action("query_inventory")).data["inventory"])
        if "collections" in counts:
            repairs += _collection_repairs((yield action("query_collections")).data["collections"], products)
        if "orders" in counts:
            repairs += _order_repairs((yield action("query_orders")).data["orders"])
        # The other repairs name products by their handles as listed.
        for repair in sorted(repairs, key=lambda repair: "handle" in repair.params):
            _ = yield repair


def _product_repairs(products: list[ProductSummary]) -> Iterator[AuditAction]:
    taken = {each["handle"] for each in products} | {v["sku"] for each in products for v in each["variants"]}
    seen = {""}
    for product in products:
        yield from _listing_repairs(product, taken)
        yield from _seo_repairs(product)
        yield from _price_repairs(product)
        for variant in product["variants"]:
            if variant["sku"] in seen:
                yield action("update_variant", variant_id=variant["id"], sku=clean.sku(variant["id"], taken))
            seen.add(variant["sku"])
        for key, source in rules.REQUIRED_METAFIELDS.items():
            if (value := product.get(source)) and not product["metafields"].get(key):
                yield action("update_metafield", product_id=product["handle"], key=key, value=value)


def _listing_repairs(product: ProductSummary, taken: set[str]) -> Iterator[AuditAction]:
    handle, title = product["handle"], product["title"]
    if product["description_chars"] < rules.MIN_DESCRIPTION or product["description_debris"]:
        yield action("update_product", product_id=handle, description=clean.description(title))
    if not product["tags"]:
        yield action("update_product", product_id=handle, tags=list(clean.tags(title)))
    if not product["images"]:
        url = clean.image_url(f"{product['id']} {handle}")
        yield action("add_product_image", product_id=handle, url=url, alt_text=clean.alt_text(title))
    if product["status"] == "draft":
        yield action("publish_product", product_id=handle)
    if not rules.good_handle(handle):
        taken.add(better := clean.handle(title, taken))
        yield action("update_product", product_id=handle, handle=better)


def _seo_repairs(product: ProductSummary) -> Iterator[AuditAction]:
    handle, title = product["handle"], product["title"]
    if not 0 < product["seo_title_chars"] <= rules.MAX_SEO_TITLE:
        yield action("update_product_seo", product_id=handle, seo_title=clean.seo_title(title))
    if not 0 < product["seo_description_chars"] <= rules.MAX_SEO_DESCRIPTION:
        yield action("update_product_seo", product_id=handle, seo_description=clean.seo_description(title))
    for image in product["images"]:
        if not 0 < image["alt_text_chars"] <= rules.MAX_ALT_TEXT:
            yield action("update_image_alt_text", image_id=image["id"], alt_text=clean.alt_text(title))


def _price_repairs(product: ProductSummary) -> Iterator[AuditAction]:
    variants = product["variants"]
    priced = [variant["price"] for variant in variants if variant["price"] > 0]
    usual = statistics.median(priced) if len(priced) >= 3 and not product["gift_card"] else None
    for variant in variants:
        price, was = variant["price"], variant["compare_at_price"]
        is_outlier = usual and not usual / rules.PRICE_RATIO <= price <= usual * rules.PRICE_RATIO
        if price <= 0 or price < (variant["cost"] or 0) or is_outlier:
            if siblings := [each["price"] for each in variants if each is not variant]:
                yield action("update_variant", variant_id=variant["id"], price=statistics.mode(siblings))
        elif was is not None and was <= price:
            yield action("update_variant", variant_id=variant["id"], compare_at_price=None)


def _stock_repairs(inventory: list[StockLevels]) -> Iterator[AuditAction]:
    for row in inventory:
        for location, level in row["levels"].items():
            if level < 0:
                yield action(
                    "adjust_inventory", variant_id=row["variant_id"], location_id=location, quantity=0
                )


def _collection_repairs(
    collections: list[CollectionSummary], products: list[ProductSummary]
) -> Iterator[AuditAction]:
    def matching(column: str, name: str) -> list[str]:
        field: Literal["vendor", "product_type"] = "vendor" if column == "vendor" else "product_type"
        return [each["handle"] for each in products if each[field].casefold() == name.casefold()]

    for collection in collections:
        key, title, members = collection["id"], collection["title"], set(collection["members"])
        if not (criterion := collection["criterion"]):  # It is a smart collection.
            column = "type" if matching("type", title) else "vendor"
            if members != set(matching(column, title)):
                rule = {"column": column, "relation": "equals", "condition": title}
                yield action("update_collection", collection_id=key, rules=[rule])
            continue
        eligible = matching(criterion["column"], criterion["condition"])
        absent = [handle for handle in eligible if handle not in members]
        if collection["kind"] == "featured":
            absent = absent[:1] if absent == eligible else []
        for handle in absent:
            yield action("add_product_to_collection", collection_id=key, product_id=handle)
        for handle in sorted(members.difference(eligible)):
            yield action("remove_product_from_collection", collection_id=key, product_id=handle)


def _order_repairs(orders: list[OrderSummary]) -> Iterator[AuditAction]:
    for order in orders:
        waiting = order["financial_status"] == "paid" and order["fulfillment_status"] != "fulfilled"
        if waiting and order["age_days"] > rules.MAX_ORDER_AGE:
            yield action("update_order", order_id=order["id"], fulfillment_status="fulfilled")


class RandomAgent:
    """Lists the products, then sends any command, with ids that it has seen and arbitrary values."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._products: list[ProductSummary] = []
        self._collections = ["unknown"]

    def __call__(self, observation: AuditObservation) -> AuditAction:
        self._products = observation.data.get("products") or self._products
        self._collections = [
            each["id"] for each in observation.data.get("collections", ())
        ] or self._collections
        if not self._products:
            return action("query_products")
        name = self._rng.choice(list(COMMANDS))
        values, fields = self._values(), COMMANDS[name].model_fields
        params = {key: values[key] for key, field in fields.items() if field.is_required()}
        if optional := [key for key in fields if key not in params and key in values and key != "product_id"]:
            key = self._rng.choice(optional)
            params[key] = values[key]
        return action(name, **params)

    def _values(self) -> dict[str, object]:
        choose = self._rng.choice
        product, text = choose(self._products), choose(self._products)["title"]
        texts = ("description", "tags", "title", "handle", "sku", "seo_title", "seo_description", "alt_text")
        return {
            **dict.fromkeys((*texts, "value", "search"), text),
            "product_id": product["handle"],
            "variant_id": choose(product["variants"])["id"],
            "image_id": choose([image["id"] for image in product["images"]] or ["unknown"]),
            "collection_id": choose(self._collections),
            "order_id": f"#{self._rng.randint(1001, 1024)}",
            "location_id": choose(LOCATIONS),
            "status": choose(("active", "draft", "archived")),
            "fulfillment_status": choose(("unfulfilled", "partial", "fulfilled")),
            "key": choose(list(rules.REQUIRED_METAFIELDS)),
            "url": clean.image_url(text),
            "price": self._rng.randint(0, 200),
            "compare_at_price": self._rng.randint(0, 200),
            "quantity": self._rng.randint(-5, 50),
        }
