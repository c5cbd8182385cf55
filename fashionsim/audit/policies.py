"""The audit's built-in policies, for simulated and live shops. They read only observations."""

import html
import random
import statistics
from collections.abc import Callable, Generator, Iterator
from typing import Literal

from fashionsim.audit import clean, rules
from fashionsim.audit.commands import COMMANDS
from fashionsim.audit.merchant.repairs import seo_description, without_copy_mark, without_debris
from fashionsim.audit.models import AuditAction, AuditObservation, Data
from fashionsim.audit.queries import MAX_PAGE, CollectionSummary, OrderSummary, ProductSummary, StockLevels
from fashionsim.audit.records import LOCATIONS
from fashionsim.audit.rules import MAX_ALT_TEXT, MAX_SEO_DESCRIPTION, MAX_SEO_TITLE, MIN_DESCRIPTION
from fashionsim.audit.text import clip_words, name_of, read_description, visible_text, words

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


def live_script() -> Script:
    """The heuristic for a live shop. It tries each of an issue's repairs once, until the shop accepts one."""
    tried: set[str] = set()
    products: dict[str, Data] = {}
    while True:
        issues = [
            each | each.get("params", {}) for each in (yield action("query_store_health")).data["issues"]
        ]
        # The other issues name products by their handles.
        for issue in sorted(issues, key=lambda each: each["rule"] == "bad_handle"):
            if "order_id" in issue:
                repairs = [action("update_order", order_id=issue["order_id"], fulfillment_status="fulfilled")]
            elif "collection_id" in issue:
                repairs = yield from _live_collection_repairs(issue["collection_id"])
            else:
                if (handle := issue["product_id"]) not in products:
                    products[handle] = (yield action("query_product", product_id=handle)).data["product"]
                repairs = list(_live_product_repairs(issue, products[handle]))
            for repair in repairs:
                if (key := repair.model_dump_json()) not in tried:
                    tried.add(key)
                    if (yield repair).message.startswith("Saved"):
                        break


def _live_collection_repairs(key: str) -> Generator[AuditAction, AuditObservation, list[AuditAction]]:
    collection = (yield action("query_collection", collection_id=key)).data["collection"]
    if collection["kind"] == "smart":
        rules = (
            {"column": each, "relation": "equals", "condition": collection["title"]}
            for each in ("type", "vendor")
        )
        return [action("update_collection", collection_id=key, rules=[rule]) for rule in rules]
    column, name = collection["criterion"]["column"], collection["criterion"]["condition"].casefold()
    page = 1
    while page:
        listing = (yield action("query_products", status="active", limit=250, page=page)).data
        for each in listing["products"]:
            if each["vendor" if column == "vendor" else "product_type"].casefold() == name:
                return [action("add_product_to_collection", collection_id=key, product_id=each["id"])]
        page = listing["next_page"]
    return []


def _live_product_repairs(issue: Data, product: Data) -> Iterator[AuditAction]:
    def edit(command: str, **params: object) -> AuditAction:
        return action(command, product_id=product["id"], **params)

    rule, title, variant = issue["rule"], without_copy_mark(product["title"]), issue.get("variant_id")
    if rule == "markup_debris":
        if not read_description(cleaned := without_debris(product["description"]))[1]:
            yield edit("update_product", description=cleaned)
    elif rule in ("missing_description", "thin_description"):
        yield edit("update_product", description=_description(title, product))
    elif rule == "copied_title":
        yield edit("update_product", title=title)
    elif rule == "no_tags":
        tag = product["product_type"].replace(",", " ")
        yield from (edit("update_product", tags=tags) for tags in ([tag], list(clean.tags(title))) if tags[0])
    elif rule == "bad_handle":
        handle = clean.handle(title, ())
        yield from (edit("update_product", handle=each) for each in (handle, f"{handle}-{product['id'][1:]}"))
    elif rule in ("draft_product", "unpublished_product"):
        yield edit("publish_product")
    elif rule.endswith("seo_title"):
        # Shopify keeps no SEO title that only repeats the product's.
        by = [f"{title} | {each}" for each in (product["vendor"], product["product_type"]) if each]
        for text in filter(None, (product["seo_title"], *by[:1], title)):
            yield edit("update_product_seo", seo_title=clip_words(text, MAX_SEO_TITLE))
    elif rule.endswith("seo_description"):
        own = product["seo_description"] or seo_description(product["description"])
        named = (
            own if words(name_of(title)) <= words(clip_words(own, MAX_SEO_DESCRIPTION)) else f"{title}: {own}"
        )
        for text in (named, title) if own else (title,):
            yield edit("update_product_seo", seo_description=clip_words(text, MAX_SEO_DESCRIPTION))
    elif rule.endswith("alt_text"):
        own = next(each["alt_text"] for each in product["images"] if each["id"] == issue["image_id"])
        for text in filter(None, (own, title)):
            yield edit(
                "update_image_alt_text", image_id=issue["image_id"], alt_text=clip_words(text, MAX_ALT_TEXT)
            )
    elif rule in ("missing_sku", "duplicate_sku"):
        yield edit("update_variant", variant_id=variant, sku=clean.sku(issue["variant_id"], ()))
    elif rule == "compare_at_not_above_price":
        yield edit("update_variant", variant_id=variant, compare_at_price=0)
    elif rule == "negative_stock":
        yield edit("adjust_inventory", variant_id=variant, location_id=issue["location_id"], quantity=0)
    elif (
        variant
        and len(prices := {each["price"] for each in product["variants"] if each["id"] != variant}) == 1
    ):
        yield edit("update_variant", variant_id=variant, price=prices.pop())


def _description(title: str, product: Data) -> str:
    """Extend the existing description with facts from the catalog."""
    options = [each["title"] for each in product["variants"]]
    facts = [f"{title}, by {product['vendor']}." if product["vendor"] else f"{title}."]
    facts += [f"Find it under {product['product_type']}."] * bool(product["product_type"])
    facts += [f"The choices are {', '.join(options)}."] * (1 < len(options) <= 10)
    existing = without_debris(product["description"])  # With no text, it may still be a picture or a film.
    if len(visible_text(existing)) + len(" ".join(facts)) < 2 * MIN_DESCRIPTION:
        facts.append("Please ask us if you would like to know more about this product.")
    return f"{existing}<p>{html.escape(' '.join(facts), quote=False)}</p>"
