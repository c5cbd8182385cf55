"""The base classes of the audit's commands, their parameter types, and looking up the records they name."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from fashionsim.audit.records import Collection, Order, Product, Record, Shop
from fashionsim.audit.text import quote_value
from fashionsim.core.errors import did_you_mean

ProductId = Annotated[str, Field(max_length=2000, description="The product's handle or id.")]
CollectionId = Annotated[str, Field(max_length=2000, description="The collection's id.")]
VariantId = Annotated[str, Field(max_length=100, description="The variant's id.")]
RecordT = TypeVar("RecordT")
Answer = tuple[str, dict[str, object]]
"""A query's message and data."""

# The Admin API writes its choices in capitals, and agents that know it do too.
AnyCase = BeforeValidator(lambda choice: choice.strip().lower() if isinstance(choice, str) else choice)
Status = Annotated[Literal["active", "draft", "archived"], AnyCase]
Location = Annotated[Literal["warehouse", "shop"], AnyCase]
Fulfillment = Annotated[Literal["unfulfilled", "partial", "fulfilled"], AnyCase]


class CommandError(Exception):
    """The command cannot be carried out. The agent is told why, and loses the step."""


class Params(BaseModel):
    model_config = ConfigDict(
        extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


class Command(Params):
    """A command's parameters. Its docstring is published to the agent."""


class Query(Command):
    """A command that only reads."""

    @abstractmethod
    def answer(self, shop: Shop) -> Answer:
        """Answer the query from the shop as it is now."""

    def opens(self, shop: Shop) -> str | None:
        """Return the id of the one record that the query opens, or None for a list."""
        return None


class Edit(Command):
    """A command that changes one record."""

    @abstractmethod
    def edited(self, shop: Shop) -> Record:
        """Return the record as it would be saved."""

    def given(self, *fields: str) -> dict[str, Any]:
        """Return those of `fields` that have a value. At least one must."""
        values = {field: value for field in fields if (value := getattr(self, field)) is not None}
        if not values:
            raise CommandError(f"nothing to change: give at least one of {', '.join(fields)}")
        return values


def lookup_product(shop: Shop, name: str) -> Product | None:
    by_handle = (product for product in shop.products.values() if product.handle == name)
    return next(by_handle, None) or shop.products.get(name)


def find_product(shop: Shop, name: str) -> Product:
    if product := lookup_product(shop, name):
        return product
    hint = did_you_mean(name, (product.handle for product in shop.products.values()))
    raise CommandError(f"there is no product {quote_value(name)}{hint}")


def find_owner(shop: Shop, product_id: str | None, kind: str, part_id: str) -> Product:
    """Return the product that has this variant or image."""
    products = shop.products.values() if product_id is None else [find_product(shop, product_id)]
    for product in products:
        for part in product.variants if kind == "variant" else product.images:
            if part.id == part_id:
                return product
    place = "the shop" if product_id is None else quote_value(product_id)
    raise CommandError(f"{place} has no {kind} {quote_value(part_id)}: query_products lists the ids")


def find_collection(shop: Shop, name: str) -> Collection:
    return _find(shop.collections, "collection", name)


def find_location(shop: Shop, name: str) -> int:
    if name not in shop.locations:
        raise CommandError(
            f"there is no location {quote_value(name)}: the shop has {', '.join(shop.locations) or 'none'}"
        )
    return shop.locations.index(name)


def find_order(shop: Shop, name: str) -> Order:
    return _find(shop.orders, "order", f"#{name.removeprefix('#')}")


def _find(records: Mapping[str, RecordT], kind: str, name: str) -> RecordT:
    if name not in records:
        raise CommandError(f"there is no {kind} {quote_value(name)}{did_you_mean(name, records)}")
    return records[name]
