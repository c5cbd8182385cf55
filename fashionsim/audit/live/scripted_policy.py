"""The scripted policy for a live shop.

It writes only what the product's own data says, and skips the rest.
"""

import html
from collections.abc import Generator, Iterator

from fashionsim.audit import clean
from fashionsim.audit.merchant.repairs import seo_description, without_copy_mark, without_debris
from fashionsim.audit.models import AuditAction, AuditObservation, Data
from fashionsim.audit.policies import Script, action
from fashionsim.audit.rules import MAX_ALT_TEXT, MAX_SEO_DESCRIPTION, MAX_SEO_TITLE, MIN_DESCRIPTION
from fashionsim.audit.text import clip_words, name_of, read_description, visible_text, words


def scripted_policy() -> Script:
    """Tries each issue's repairs in turn, until the shop takes one. No repair is tried twice."""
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
                repairs = yield from _collection_repairs(issue["collection_id"])
            else:
                if (handle := issue["product_id"]) not in products:
                    products[handle] = (yield action("query_product", product_id=handle)).data["product"]
                repairs = list(_product_repairs(issue, products[handle]))
            for repair in repairs:
                if (key := repair.model_dump_json()) not in tried:
                    tried.add(key)
                    if (yield repair).message.startswith("Saved"):
                        break


def _collection_repairs(key: str) -> Generator[AuditAction, AuditObservation, list[AuditAction]]:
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


def _product_repairs(issue: Data, product: Data) -> Iterator[AuditAction]:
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
