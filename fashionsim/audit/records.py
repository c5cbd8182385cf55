"""A shop's records. They are immutable, so episodes and clones share all that they have not edited."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

LOCATIONS = ("warehouse", "shop")
ONLY_VARIANT = "Default Title"
"""What Shopify calls the variant of a product that has no options."""


class Variant(NamedTuple):
    id: str
    title: str
    sku: str
    price: float
    compare_at_price: float | None
    cost: float | None
    barcode: str
    stock: tuple[int, ...]
    """One level per location. An export has only the total."""
    row: int = 0
    options: tuple[str, ...] = ()
    """A value, perhaps blank, for each of the product's options."""
    grams: float = 0.0
    counted: bool = True
    """Whether its stock is tracked, and may not be oversold."""


class Image(NamedTuple):
    id: str
    url: str
    alt_text: str
    row: int = 0


class Product(NamedTuple):
    id: str
    handle: str
    title: str
    description: str
    vendor: str
    product_type: str
    tags: tuple[str, ...]
    status: str
    seo_title: str
    seo_description: str
    variants: tuple[Variant, ...]
    images: tuple[Image, ...]
    metafields: Mapping[str, str]
    gift_card: bool = False
    file: str = ""
    row: int = 0
    published: bool = True
    """Whether it is on the online store."""
    option_names: tuple[str, ...] = ()


class Condition(NamedTuple):
    column: str
    relation: str
    condition: str

    def holds(self, product: Product) -> bool:
        actual = (product.vendor if self.column == "vendor" else product.product_type).casefold()
        wanted = self.condition.casefold()
        if self.relation == "contains":
            return wanted in actual
        return (actual == wanted) == (self.relation == "equals")

    def __str__(self) -> str:
        return f"{self.column} {self.relation} {self.condition!r}"


class Collection(NamedTuple):
    id: str
    title: str
    kind: str
    """`smart` follows its rules, `manual` lists all that meet its criterion, `featured` some of them."""
    criterion: Condition | None
    """A live shop's collection has one only if its title is a product type or a vendor."""
    eligible: tuple[str, ...]
    """The products that meet the criterion. No command edits a type or a vendor, so this never goes stale."""
    members: tuple[str, ...]
    rules: tuple[Condition, ...] = ()
    description: str = ""
    published: bool = True


class Order(NamedTuple):
    id: str
    product: str
    total: float
    financial_status: str
    fulfillment_status: str
    age_days: int


Record = Product | Collection | Order


class Slot(NamedTuple):
    """One field of one record.

    Issues are identified by slot, so trading one fault for another fixes nothing.
    """

    record: str
    field: str
    part: str = ""
    """The variant, image, metafield or member that the field belongs to, if any."""


Changes = dict[Slot, tuple[Any, Any]]
"""The old and new value of each changed slot. Their type depends on the slot's field."""


class Shop(Protocol):
    """All that a command sees of a shop. An edit returns the one record to be saved."""

    @property
    def products(self) -> Mapping[str, Product]: ...
    @property
    def collections(self) -> Mapping[str, Collection]: ...
    @property
    def orders(self) -> Mapping[str, Order]: ...
    @property
    def locations(self) -> tuple[str, ...]: ...


class Store(NamedTuple):
    """A shop in memory, with its records by stable id."""

    products: dict[str, Product]
    collections: dict[str, Collection]
    orders: dict[str, Order]
    locations: tuple[str, ...] = LOCATIONS

    def record(self, record_id: str) -> Record:
        return self.products.get(record_id) or self.collections.get(record_id) or self.orders[record_id]

    def with_record(self, record: Record) -> "Store":
        if isinstance(record, Product):
            return self._replace(products={**self.products, record.id: record})
        if isinstance(record, Collection):
            return self._replace(collections={**self.collections, record.id: record})
        return self._replace(orders={**self.orders, record.id: record})


_PRODUCT_FIELDS = ("handle", "title", "description", "tags", "status", "seo_title", "seo_description")
_VARIANT_FIELDS = ("sku", "price", "compare_at_price", "barcode", "stock")


def selected(rules: tuple[Condition, ...], shop: Shop) -> tuple[str, ...]:
    """Return the ids of the products that pass every rule. An empty list of rules selects nothing."""
    passing = list(shop.products.values()) if rules else []
    for rule in rules:
        passing = [product for product in passing if rule.holds(product)]
    return tuple(product.id for product in passing)


def shared_handles(
    products: Iterable[Product], fold: Callable[[str], str] = str
) -> Iterator[tuple[Product, Product]]:
    """Yield each product whose handle an earlier one has, with that earlier product."""
    holders: dict[str, Product] = {}
    for product in products:
        if (first := holders.setdefault(fold(product.handle), product)) is not product:
            yield product, first


def changes(old: Record, new: Record) -> Changes:
    """Return each slot that differs between two versions of a record, with its old and new value."""
    found: Changes = {}

    def compare(before: object, after: object, fields: tuple[str, ...], part: str = "") -> None:
        if before is not after:
            for field in fields:
                if getattr(before, field) != getattr(after, field):
                    found[Slot(old.id, field, part)] = getattr(before, field), getattr(after, field)

    if isinstance(old, Product) and isinstance(new, Product):
        compare(old, new, (*_PRODUCT_FIELDS, "published"))
        for variant, edited in zip(old.variants, new.variants, strict=True):
            compare(variant, edited, _VARIANT_FIELDS, variant.id)
        for image, relabelled in zip(old.images, new.images, strict=False):
            compare(image, relabelled, ("alt_text",), image.id)
        if len(new.images) > len(old.images):
            found[Slot(old.id, "images")] = None, new.images[-1].url
            found[Slot(old.id, "alt_text", new.images[-1].id)] = None, new.images[-1].alt_text
        for key, value in new.metafields.items():
            if value != old.metafields.get(key, ""):
                found[Slot(old.id, "metafield", key)] = old.metafields.get(key, ""), value
    elif isinstance(old, Collection) and isinstance(new, Collection):
        compare(old, new, ("title", "description", "rules"))
        if old.kind != "smart":
            for member in set(old.members) ^ set(new.members):
                found[Slot(old.id, "member", member)] = member in old.members, member in new.members
    else:
        compare(old, new, ("fulfillment_status",))
    return found


def product_with(product: Product, field: str, value: Any, part: str = "") -> Product:
    """Return the product with one slot rewritten."""
    if field == "metafield":
        return product._replace(metafields={**product.metafields, part: value})
    if field == "alt_text":
        images = (image._replace(alt_text=value) if image.id == part else image for image in product.images)
        return product._replace(images=tuple(images))
    if field in _VARIANT_FIELDS:
        variants = (each._replace(**{field: value}) if each.id == part else each for each in product.variants)
        return product._replace(variants=tuple(variants))
    return product._replace(**{field: value})


def with_member(collection: Collection, product_id: str, member: bool) -> Collection:
    """Add or remove a member.

    Members stay sorted, so that an injected one does not stand out by coming last.
    """
    others = [each for each in collection.members if each != product_id]
    members = sorted([*others, product_id], key=lambda each: (len(each), each)) if member else others
    return collection._replace(members=tuple(members))


def with_rules(collection: Collection, rules: tuple[Condition, ...], shop: Shop) -> Collection:
    return collection._replace(rules=rules, members=selected(rules, shop))
