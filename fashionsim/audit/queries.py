"""The commands that read. The lists alone show everything that a rule looks at."""

from typing import Annotated, TypedDict

from pydantic import Field

from fashionsim.audit.command_base import (
    Answer,
    CollectionId,
    Command,
    Fulfillment,
    Location,
    ProductId,
    Query,
    Status,
    find_collection,
    find_location,
    find_product,
)
from fashionsim.audit.records import Collection, Product, Shop
from fashionsim.audit.text import read_description

PAGE, MAX_PAGE = 100, 250


class VariantSummary(TypedDict):
    id: str
    sku: str
    price: float
    compare_at_price: float | None
    cost: float | None


class ImageSummary(TypedDict):
    id: str
    alt_text_chars: int


class ProductSummary(TypedDict):
    """An entry of `query_products`: every field that a rule reads, with lengths in place of long text."""

    id: str
    handle: str
    title: str
    product_type: str
    vendor: str
    status: str
    tags: list[str]
    description_chars: int
    description_debris: str
    seo_title_chars: int
    seo_description_chars: int
    metafields: dict[str, str]
    images: list[ImageSummary]
    variants: list[VariantSummary]
    gift_card: bool


class CollectionSummary(TypedDict):
    """An entry of `query_collections`. Its members are handles, and a smart collection has no criterion."""

    id: str
    title: str
    kind: str
    rules: list[dict[str, str]]
    criterion: dict[str, str] | None
    members: list[str]


class StockLevels(TypedDict):
    """An entry of `query_inventory`: one variant's stock at each location."""

    product_id: str
    variant_id: str
    levels: dict[str, int]


class OrderSummary(TypedDict):
    """An entry of `query_orders`. Its product is a handle."""

    id: str
    product: str
    total: float
    financial_status: str
    fulfillment_status: str
    age_days: int


class QueryProducts(Query):
    """List products, drafts too, with a digest of every field that a rule reads."""

    status: Status | None = None
    search: str | None = Field(None, max_length=200, description="Part of a title, handle, tag or SKU.")
    product_type: str | None = Field(None, max_length=2000)
    limit: Annotated[int, Field(ge=1)] | None = Field(
        None, description=f"{PAGE} if left out; a page has at most {MAX_PAGE}."
    )
    page: Annotated[int, Field(ge=1, le=10_000)] | None = None

    def answer(self, shop: Shop) -> Answer:
        products = list(shop.products.values())
        if self.status:
            products = [each for each in products if each.status == self.status]
        if self.product_type:
            products = [p for p in products if p.product_type.casefold() == self.product_type.casefold()]
        if self.search:
            products = [each for each in products if self.search.casefold() in _searchable(each)]
        limit, page = min(self.limit or PAGE, MAX_PAGE), self.page or 1
        listed = [_summary(product) for product in products[(page - 1) * limit : page * limit]]
        more = page * limit < len(products)
        message = f"{len(listed)} of {len(products)} products." + (f" More on page {page + 1}." * more)
        return message, {"products": listed, "total": len(products), "next_page": page + 1 if more else None}


class QueryProduct(Query):
    """Open one product, with its full text."""

    product_id: ProductId

    def opens(self, shop: Shop) -> str:
        return find_product(shop, self.product_id).id

    def answer(self, shop: Shop) -> Answer:
        product = find_product(shop, self.product_id)
        summary = _summary(product)
        variants = zip(summary["variants"], product.variants, strict=True)
        images = zip(summary["images"], product.images, strict=True)
        whole = {
            **summary,
            "variants": [{**entry, "title": each.title, "barcode": each.barcode} for entry, each in variants],
            "images": [{**entry, "url": each.url, "alt_text": each.alt_text} for entry, each in images],
            "description": product.description,
            "seo_title": product.seo_title,
            "seo_description": product.seo_description,
            "collections": [each.id for each in shop.collections.values() if product.id in each.members],
        }
        return f"Product {product.handle}.", {"product": whole}


class QueryCollections(Query):
    """List collections with their members, and their rules or criterion."""

    def answer(self, shop: Shop) -> Answer:
        listed = [_collection(each, shop) for each in shop.collections.values()]
        return f"{len(listed)} collections.", {"collections": listed}


class QueryCollection(Query):
    """Open one collection."""

    collection_id: CollectionId

    def opens(self, shop: Shop) -> str:
        return find_collection(shop, self.collection_id).id

    def answer(self, shop: Shop) -> Answer:
        collection = find_collection(shop, self.collection_id)
        whole = {**_collection(collection, shop), "description": collection.description}
        return f"Collection {collection.id}.", {"collection": whole}


class QueryInventory(Query):
    """List each variant's stock at each location."""

    product_id: ProductId | None = None
    location_id: Location | None = None

    def answer(self, shop: Shop) -> Answer:
        products = [find_product(shop, self.product_id)] if self.product_id else shop.products.values()
        places = list(enumerate(shop.locations))
        if self.location_id:
            places = [places[find_location(shop, self.location_id)]]
        levels: list[StockLevels] = [
            {
                "product_id": product.handle,
                "variant_id": variant.id,
                "levels": {name: variant.stock[at] for at, name in places},
            }
            for product in products
            for variant in product.variants
        ]
        return f"Stock of {len(levels)} variants.", {"inventory": levels}


class QueryOrders(Query):
    """List orders with their payment status and age."""

    fulfillment_status: Fulfillment | None = None

    def answer(self, shop: Shop) -> Answer:
        handles = {key: product.handle for key, product in shop.products.items()}
        listed = [
            OrderSummary(
                id=order.id,
                product=handles.get(order.product, ""),  # A live shop may have deleted it.
                total=order.total,
                financial_status=order.financial_status,
                fulfillment_status=order.fulfillment_status,
                age_days=order.age_days,
            )
            for order in shop.orders.values()
            if self.fulfillment_status in (None, order.fulfillment_status)
        ]
        return f"{len(listed)} orders.", {"orders": listed}


class QueryStoreHealth(Command):
    """Ask what is still wrong. How much it tells depends on the task."""


def _summary(product: Product) -> ProductSummary:
    length, debris = read_description(product.description)
    return {
        "id": product.id,
        "handle": product.handle,
        "title": product.title,
        "product_type": product.product_type,
        "vendor": product.vendor,
        "status": product.status,
        "tags": list(product.tags),
        "description_chars": length,
        "description_debris": debris,
        "seo_title_chars": len(product.seo_title),
        "seo_description_chars": len(product.seo_description),
        "metafields": dict(product.metafields),
        "images": [{"id": image.id, "alt_text_chars": len(image.alt_text)} for image in product.images],
        "variants": [
            {
                "id": variant.id,
                "sku": variant.sku,
                "price": variant.price,
                "compare_at_price": variant.compare_at_price,
                "cost": variant.cost,
            }
            for variant in product.variants
        ],
        "gift_card": product.gift_card,
    }


def _searchable(product: Product) -> str:
    skus = (variant.sku for variant in product.variants)
    return "\n".join((product.title, product.handle, *product.tags, *skus)).casefold()


def _collection(collection: Collection, shop: Shop) -> CollectionSummary:
    criterion = None if collection.kind == "smart" else collection.criterion
    return {
        "id": collection.id,
        "title": collection.title,
        "kind": collection.kind,
        "rules": [rule._asdict() for rule in collection.rules],
        "criterion": criterion._asdict() if criterion else None,
        "members": [shop.products[member].handle for member in collection.members],
    }
