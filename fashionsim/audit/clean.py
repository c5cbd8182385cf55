"""Building a clean store, with no issues, from a catalog that has gaps.

Gaps are filled with placeholder text, which the scripted policy uses for its repairs too. The store also gets
collections, stock at two locations, and orders.
"""

import html
import random
import re
import statistics
from collections import Counter
from collections.abc import Container, Sequence

from fashionsim.audit.records import (
    Collection,
    Condition,
    Image,
    Order,
    Product,
    Store,
    product_with,
    selected,
)
from fashionsim.audit.rules import (
    MAX_ORDER_AGE,
    MIN_DESCRIPTION,
    REQUIRED_METAFIELDS,
    Finding,
    check_record,
    good_handle,
    scan,
)
from fashionsim.audit.text import name_of, read_description, slug, visible_text

ORDER_IDS = tuple(f"#{number}" for number in range(1001, 1025))
MAX_GROUPS = 8
"""Collections are made for this many of the commonest types, and as many vendors."""
_NO_STORE = Store({}, {}, {})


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
    """Return `stem`, with a number added if that name is taken."""
    name, count = stem, 1
    while name in taken:
        count += 1
        name = f"{stem}-{count}"
    return name


def clean_store(products: Sequence[Product]) -> Store:
    """Repair every finding in the products, and build their collections.

    Each episode draws its own orders.
    """
    repaired = {product.id: product for product in products}
    taken = {product.handle for product in products} | {v.sku for p in products for v in p.variants}
    for finding in scan(Store(repaired, {}, {})).values():
        slot = finding.slot
        if slot.field not in ("price", "compare_at_price"):
            value = _repair(finding, repaired[slot.record], taken)
            repaired[slot.record] = product_with(repaired[slot.record], slot.field, value, slot.part)
    store = Store(
        {key: _with_split_stock(_with_valid_prices(product)) for key, product in repaired.items()}, {}, {}
    )
    return store._replace(collections=_collections(store))


def _repair(finding: Finding, product: Product, taken: set[str]) -> object:
    title, part = product.title, finding.slot.part
    match finding.slot.field:
        case "description":
            plain = f"<p>{html.escape(visible_text(product.description), quote=False)}</p>"
            length, debris = read_description(plain)
            return plain if length >= MIN_DESCRIPTION and not debris else description(title)
        case "handle" | "sku" as field:
            name = sku(part, taken) if field == "sku" else handle(title, taken)
            taken.add(name)
            return name
        case "images":
            url = image_url(product.handle)
            return (Image(f"{product.id}-I1", url, alt_text(title)),)
        case "metafield":
            return getattr(product, REQUIRED_METAFIELDS[part])
        case field:
            return {
                "tags": tags(title),
                "seo_title": seo_title(title),
                "seo_description": seo_description(title),
                "alt_text": alt_text(title),
                "status": "active",
                "stock": (0,),
                "barcode": "",
            }[field]


def _faulty_variants(product: Product, field: str) -> list[str]:
    """Return the ids of the variants that have a finding in `field`."""
    return [each.slot.part for each in check_record(product, _NO_STORE) if each.slot.field == field]


def _with_valid_prices(product: Product) -> Product:
    """Repair the product's prices and compare-at prices."""
    if wrong := _faulty_variants(product, "price"):
        valid = [variant.price for variant in product.variants if variant.id not in wrong]
        max_cost = max(variant.cost or 0.0 for variant in product.variants)
        price = statistics.median_low(valid) if valid else round(2 * max_cost, 2) or 20.0
        for part in wrong:
            product = product_with(product, "price", price, part)
        if _faulty_variants(product, "price"):  # The repairs moved the median, or costs differ too widely.
            level = max(price, max_cost)
            product = product._replace(variants=tuple(v._replace(price=level) for v in product.variants))
    for part in _faulty_variants(product, "compare_at_price"):
        product = product_with(product, "compare_at_price", None, part)
    return product


def _with_split_stock(product: Product) -> Product:
    """Make the product active, and move a third of its stock from the warehouse to the shop."""
    variants = (v._replace(stock=(v.stock[0] - v.stock[0] // 3, v.stock[0] // 3)) for v in product.variants)
    return product._replace(status="active", variants=tuple(variants))


def _collections(store: Store) -> dict[str, Collection]:
    made: dict[str, Collection] = {}

    def add(title: str, kind: str, criterion: Condition) -> None:
        eligible = selected((criterion,), store)
        key = unused(slug(title) or "collection", made)
        members = eligible[:3] if kind == "featured" else eligible
        rules = (criterion,) if kind == "smart" else ()
        made[key] = Collection(key, title, kind, criterion, eligible, members, rules)

    types = _commonest([product.product_type for product in store.products.values()])
    for rank, name in enumerate(types):
        criterion = Condition("type", "equals", name)
        add(name, "smart" if rank % 3 == 2 else "manual", criterion)
        if rank % 2 == 0:
            add(f"Featured {name}", "featured", criterion)
    # A smart collection's title must say what it selects, so a vendor that is also a type gets none.
    all_types = {product.product_type.casefold() for product in store.products.values()}
    vendors = {product.vendor.casefold() for product in store.products.values()}
    for name in _commonest([product.vendor for product in store.products.values()]):
        if name.casefold() not in all_types:
            add(name, "smart", Condition("vendor", "equals", name))
    for key, collection in made.items():
        by_type = collection.criterion and collection.criterion.column == "type"
        if by_type and collection.title.casefold() in vendors:
            made[key] = collection._replace(kind="manual", rules=(), members=collection.eligible)
    return made


def _commonest(names: list[str]) -> list[str]:
    spelling = {name.casefold(): name for name in reversed(names)}
    counts = Counter(name.casefold() for name in names if name)
    return [spelling[name] for name, _ in counts.most_common(MAX_GROUPS)]


def draw_orders(store: Store, rng: random.Random) -> dict[str, Order]:
    """Draw orders that have no issues. Half are rightly unfulfilled, being new, unpaid or refunded."""
    products, orders = list(store.products.values()), {}
    for order_id in ORDER_IDS:
        product, age = rng.choice(products), rng.randint(0, 30)
        payment = rng.choice(("paid", "paid", "paid", "pending", "refunded"))
        shipped = payment == "paid" and age > MAX_ORDER_AGE
        total = round(product.variants[0].price * rng.randint(1, 3), 2)
        status = "fulfilled" if shipped else "unfulfilled"
        orders[order_id] = Order(order_id, product.id, total, payment, status, age)
    return orders
