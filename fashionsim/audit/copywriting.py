"""Plain stock wording for a product, to fill a catalog's gaps and for the scripted agent's repairs."""

import re
from collections.abc import Container

from fashionsim.audit.rules import good_handle
from fashionsim.audit.text import name_of, slug


def description(title: str) -> str:
    name = re.sub("[&<>:=]", " ", name_of(title))  # Or the title could read as markup.
    return f"<p>{name}, chosen by our buyers, checked before dispatch and easy to return within 30 days.</p>"


def seo_title(title: str) -> str:
    return f"{name_of(title)} | Buy online"


def seo_description(title: str) -> str:
    return f"Order {name_of(title)} online, with tracked delivery and easy returns."


def alt_text(title: str) -> str:
    return f"Photo of {name_of(title)}"


def tags(title: str) -> tuple[str, ...]:
    return (name_of(title).replace(",", " ").strip() or "item",)


def handle(title: str, taken: Container[str]) -> str:
    stem = slug(name_of(title))
    return unused(stem if good_handle(stem) else f"item-{stem}".rstrip("-"), taken)


def sku(variant_id: str, taken: Container[str]) -> str:
    return unused(f"SKU-{variant_id}", taken)


def image_url(handle: str) -> str:
    return f"https://cdn.example.com/products/{slug(handle)[:200]}.jpg"


def unused(stem: str, taken: Container[str]) -> str:
    name, count = stem, 1
    while name in taken:
        count += 1
        name = f"{stem}-{count}"
    return name
