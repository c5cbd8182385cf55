"""The commands that write. Each returns one edited record, which the environment checks before saving it."""

import re
from typing import Annotated, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from fashionsim.audit.command_base import (
    AnyCase,
    CollectionId,
    CommandError,
    Edit,
    Fulfillment,
    Location,
    Params,
    ProductId,
    Status,
    VariantId,
    find_collection,
    find_location,
    find_order,
    find_owner,
    find_product,
    lookup_product,
)
from fashionsim.audit.exports import split_tags
from fashionsim.audit.records import (
    Collection,
    Condition,
    Image,
    Order,
    Product,
    Shop,
    product_with,
    with_member,
    with_rules,
)
from fashionsim.audit.text import quote_value
from fashionsim.core.validation import NotAFlag

_IMAGE_URL = re.compile(r"https?://[\w.:-]+/\S+\.(?:jpe?g|png|gif|webp|avif|heic)(?:\?\S*)?", re.IGNORECASE)

Line = Annotated[str, Field(max_length=2000)]
Name = Annotated[str, Field(min_length=1, max_length=255)]
Html = Annotated[str, Field(max_length=10_000)]
AltText = Annotated[Line, Field(validation_alias=AliasChoices("alt_text", "alt"))]
Money = Annotated[float, Field(ge=0, le=1e12), NotAFlag]
Tags = Annotated[
    list[Line],
    Field(max_length=250),
    BeforeValidator(lambda tags: [tags] if isinstance(tags, str) else tags),
]


class UpdateProduct(Edit):
    """Change a product's listing. Tags replace the old ones."""

    product_id: ProductId
    description: Html | None = Field(None, validation_alias=AliasChoices("description", "body_html"))
    status: Status | None = None
    tags: Tags | None = None
    title: Name | None = None
    handle: Name | None = None

    def edited(self, shop: Shop) -> Product:
        product = find_product(shop, self.product_id)
        fields = self.given("description", "status", "tags", "title", "handle")
        if self.handle and (lookup_product(shop, self.handle) or product).id != product.id:
            raise CommandError(f"another product has the handle {quote_value(self.handle)}")
        if self.tags is not None:
            fields["tags"] = split_tags(",".join(self.tags))
        return product._replace(**fields)


class UpdateVariant(Edit):
    """Change a variant's price, compare-at price or SKU."""

    variant_id: VariantId
    product_id: ProductId | None = None
    price: Money | None = None
    compare_at_price: Annotated[Money | None, BeforeValidator(lambda was: None if was == "" else was)] = (
        Field(None, description="0 or null clears it.")
    )
    sku: Line | None = None

    def edited(self, shop: Shop) -> Product:
        product = find_owner(shop, self.product_id, "variant", self.variant_id)
        fields: dict[str, object] = {}
        if "compare_at_price" in self.model_fields_set:
            fields["compare_at_price"] = self.compare_at_price or None
        if not fields or self.price is not None or self.sku is not None:
            fields = self.given("price", "compare_at_price", "sku") | fields
        for field, value in fields.items():
            product = product_with(product, field, value, self.variant_id)
        return product


class UpdateProductSeo(Edit):
    """Change what search engines show for a product."""

    product_id: ProductId
    seo_title: Line | None = None
    seo_description: Line | None = None

    def edited(self, shop: Shop) -> Product:
        return find_product(shop, self.product_id)._replace(**self.given("seo_title", "seo_description"))


class UpdateImageAltText(Edit):
    """Change an image's alt text."""

    image_id: str = Field(max_length=100, description="The image's id.")
    alt_text: AltText
    product_id: ProductId | None = None

    def edited(self, shop: Shop) -> Product:
        product = find_owner(shop, self.product_id, "image", self.image_id)
        return product_with(product, "alt_text", self.alt_text, self.image_id)


class AddProductImage(Edit):
    """Add an image with its alt text. The URL is made up, and is never fetched."""

    product_id: ProductId
    url: Line = Field(
        validation_alias=AliasChoices("url", "src", "image_url"),
        description="An http(s) address that ends in .jpg, .png or the like.",
    )
    alt_text: AltText

    def edited(self, shop: Shop) -> Product:
        product = find_product(shop, self.product_id)
        if not _IMAGE_URL.fullmatch(self.url):
            raise CommandError("url must be like https://cdn.example.com/products/name.jpg")
        image = Image(f"{product.id}-I{len(product.images) + 1}", self.url, self.alt_text)
        return product._replace(images=(*product.images, image))


class CollectionRule(Params):
    column: Annotated[Literal["type", "vendor"], AnyCase]
    relation: Annotated[Literal["equals", "not_equals", "contains"], AnyCase]
    condition: Line


class UpdateCollection(Edit):
    """Change a collection's text, or a smart collection's rules. A member must pass every rule."""

    collection_id: CollectionId
    title: Name | None = None
    description: Html | None = None
    rules: Annotated[list[CollectionRule], Field(max_length=10)] | None = None

    def edited(self, shop: Shop) -> Collection:
        collection = find_collection(shop, self.collection_id)
        fields = self.given("title", "description", "rules")
        if (rules := fields.pop("rules", None)) is not None:
            if collection.kind != "smart":
                raise CommandError(f"{collection.id} is {collection.kind}, so add or remove its products")
            conditions = tuple(Condition(rule.column, rule.relation, rule.condition) for rule in rules)
            collection = with_rules(collection, conditions, shop)
        return collection._replace(**fields)


class _Membership(Edit):
    collection_id: CollectionId
    product_id: ProductId

    def with_membership(self, shop: Shop, member: bool) -> Collection:
        collection = find_collection(shop, self.collection_id)
        if collection.kind == "smart":
            raise CommandError(f"{collection.id} is smart, so change its rules with update_collection")
        return with_member(collection, find_product(shop, self.product_id).id, member)


class AddProductToCollection(_Membership):
    """Put a product in a manual or featured collection."""

    def edited(self, shop: Shop) -> Collection:
        return self.with_membership(shop, member=True)


class RemoveProductFromCollection(_Membership):
    """Take a product out of a manual or featured collection."""

    def edited(self, shop: Shop) -> Collection:
        return self.with_membership(shop, member=False)


class AdjustInventory(Edit):
    """Set a variant's stock at one location."""

    variant_id: VariantId
    location_id: Location
    quantity: Annotated[int, NotAFlag] = Field(
        ge=-(10**9), le=10**9, description="The new level, not a change to it."
    )
    product_id: ProductId | None = None

    def edited(self, shop: Shop) -> Product:
        product = find_owner(shop, self.product_id, "variant", self.variant_id)
        stock = list(next(variant.stock for variant in product.variants if variant.id == self.variant_id))
        stock[find_location(shop, self.location_id)] = self.quantity
        return product_with(product, "stock", tuple(stock), self.variant_id)


class UpdateMetafield(Edit):
    """Set a product's metafield."""

    product_id: ProductId
    key: Name = Field(description="Such as custom.brand, or brand with a namespace.")
    value: Line
    namespace: Name | None = Field(None, description="custom if left out.")
    type: Name | None = Field(None, description="Ignored: every metafield here is text.")

    def edited(self, shop: Shop) -> Product:
        key = self.key if "." in self.key else f"{self.namespace or 'custom'}.{self.key}"
        return product_with(find_product(shop, self.product_id), "metafield", self.value, key)


class PublishProduct(Edit):
    """Put a draft on sale."""

    product_id: ProductId

    def edited(self, shop: Shop) -> Product:
        return find_product(shop, self.product_id)._replace(status="active")


class UpdateOrder(Edit):
    """Set how much of an order has shipped."""

    order_id: Name
    fulfillment_status: Fulfillment

    def edited(self, shop: Shop) -> Order:
        return find_order(shop, self.order_id)._replace(fulfillment_status=self.fulfillment_status)
