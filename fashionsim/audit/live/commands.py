"""The 19 commands. A few differ on a live shop, which has its own locations and sales channels."""

from typing import Annotated, Literal

from pydantic import Field

from fashionsim.audit import edits, queries
from fashionsim.audit.commands import COMMANDS
from fashionsim.audit.params import AnyCase, Command, find_product
from fashionsim.audit.records import Product, Shop

_Location = Annotated[str, AnyCase, Field(max_length=255, description="As query_inventory names it.")]


class QueryProducts(queries.QueryProducts):
    """List products, drafts too, with a digest of each."""

    status: Annotated[Literal["active", "draft", "archived", "unlisted"], AnyCase] | None = None  # type: ignore[assignment]


class QueryInventory(queries.QueryInventory):
    """List each variant's stock at each location."""

    location_id: _Location | None = None  # type: ignore[assignment]


class AdjustInventory(edits.AdjustInventory):
    """Set a variant's stock at one location."""

    location_id: _Location  # type: ignore[assignment]


class AddProductImage(edits.AddProductImage):
    """Add an image with its alt text. Shopify fetches the URL, so it must be a real picture of it."""


class UpdateMetafield(edits.UpdateMetafield):
    """Set a product's metafield to a value of its type. A blank value deletes it."""

    type: edits.Name | None = Field(
        None, description="Ignored: a metafield has its definition's type or keeps its own, or else is text."
    )


class PublishProduct(edits.PublishProduct):
    """Make a product active, and put it on the online store."""

    def edited(self, shop: Shop) -> Product:
        return find_product(shop, self.product_id)._replace(status="active", published=True)


LIVE_COMMANDS: dict[str, type[Command]] = COMMANDS | {
    "query_products": QueryProducts,
    "query_inventory": QueryInventory,
    "adjust_inventory": AdjustInventory,
    "add_product_image": AddProductImage,
    "update_metafield": UpdateMetafield,
    "publish_product": PublishProduct,
}
