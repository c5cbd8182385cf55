"""Reading a shop whole, as Shopify's own nodes, with every list paged to its end."""

from collections.abc import Callable, Iterator
from typing import Any

from fashionsim.audit.live import operations
from fashionsim.audit.live.connection import Connection, Json, Refused, ShopError, TooCostly

_PAGE, _MOST_LEVELS = 250, 20
_NO_PUBLICATION = "gid://shopify/Publication/0"
"""A required variable needs a value, even where its field is skipped."""
_TELL_EVERY = 250
_NO_STOCK = "negative_stock was not checked"
_NO_CHANNELS = "nothing can be published, and hidden collections are checked too"


def kind_of(gid: str) -> str:
    return gid.split("/")[3]


class Shop:
    """What the app may read is settled on opening. `notes` says what that leaves out."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self._sizes = connection, dict[str, int]()
        about = connection.query(operations.SHOP)
        self.name: str = about["shop"]["myshopifyDomain"]
        granted = about["currentAppInstallation"]["accessScopes"]
        self._scopes = {each["handle"].replace("write_", "read_", 1) for each in granted}
        self.notes: list[str] = []
        if "read_products" not in self._scopes:
            raise ShopError(
                "the app lacks the read_products scope: release a version of the app that has it, and approve"
                " the new scope in the shop's admin"
            )
        self.locations = (
            self._optional(operations.LOCATIONS, "locations", _NO_STOCK, "read_inventory", "read_locations")
            or []
        )
        channels = self._optional(operations.PUBLICATIONS, "publications", _NO_CHANNELS, "read_publications")
        self.publication: str = next(filter(None, map(_online, channels or ())), "")
        """The online store's."""
        self.is_online = bool(self.publication) or channels is None
        if not self.is_online:
            self.notes.append("the shop has no online store, so unpublished_product was not checked")
        self._stock: Json = {
            "stock": bool(self.locations),
            "levels": min(len(self.locations), _MOST_LEVELS) or 1,
        }
        self._online: Json = {
            "online": bool(self.publication),
            "publication": self.publication or _NO_PUBLICATION,
        }

    def _may(self, loss: str, *scopes: str) -> bool:
        if lacking := [scope for scope in scopes if scope not in self._scopes]:
            self.notes.append(f"the app lacks the scope {' and '.join(lacking)}, so {loss}")
        return not lacking

    def _optional(self, operation: str, field: str, loss: str, *scopes: str) -> list[Json] | None:
        """None, with a note, if it is barred. Shopify may refuse even what the scopes allow."""
        try:
            return list(self.pages(operation, field)) if self._may(loss, *scopes) else None
        except Refused as refusal:
            self.notes.append(f"{loss}: {refusal}")
            return None

    def products(self, progress: Callable[[str], None] = lambda message: None) -> Iterator[Json]:
        for count, product in enumerate(self.pages(operations.PRODUCTS, "products", **self._stock), 1):
            yield self._whole(product)
            if count % _TELL_EVERY == 0:
                progress(f"{self.name}: read {count:,} products")

    def collections(self) -> list[Json]:
        return [
            self._whole(each) for each in self.pages(operations.COLLECTIONS, "collections", **self._online)
        ]

    def orders(self) -> list[Json]:
        """The open ones."""
        found = self._optional(operations.ORDERS, "orders", "stuck_order was not checked", "read_orders")
        if found is not None:
            self._may("orders over 60 days old were not checked", "read_all_orders")
        return [each for each in found or () if not (each["cancelledAt"] or each["closed"] or each["test"])]

    def fetch(self, gid: str) -> Json:
        """A product, collection or order as it is now."""
        operation, variables = {
            "Product": (operations.PRODUCT, self._stock),
            "Collection": (operations.COLLECTION, self._online),
            "Order": (operations.ORDER, {}),
        }[kind_of(gid)]
        if (node := self.connection.query(operation, id=gid, **variables)["owner"]) is None:
            raise Refused("it is no longer in the shop")
        return self._whole(node)

    def pages(self, operation: str, field: str, after: str | None = None, **variables: Any) -> Iterator[Json]:
        """Shopify says what a page costs only by refusing it, so each query learns its own size."""
        while True:
            first = self._sizes.get(operation, _PAGE)
            try:
                data = self.connection.query(operation, first=first, after=after, **variables)
            except TooCostly as error:
                if first == 1:
                    raise
                self._sizes[operation] = max(min(int(first * error.share), first * 3 // 4), 1)
                continue
            if (owner := data.get("owner", data)) is None:  # deleted in the meantime
                return
            yield from owner[field]["nodes"]
            if not owner[field]["pageInfo"]["hasNextPage"]:
                return
            after = owner[field]["pageInfo"]["endCursor"]

    def _whole(self, node: Json) -> Json:
        """With each first page replaced by the whole list."""

        def finish(owner: Json, field: str, operation: str, **variables: Any) -> None:
            owner[field], more = owner[field]["nodes"], owner[field]["pageInfo"]
            if more["hasNextPage"]:
                owner[field] += self.pages(operation, field, more["endCursor"], id=owner["id"], **variables)

        if kind_of(node["id"]) == "Collection":
            finish(node, "products", operations.MEMBERS)
        elif kind_of(node["id"]) == "Product":
            finish(node, "variants", operations.VARIANTS, **self._stock)
            finish(node, "media", operations.MEDIA)
            finish(node, "metafields", operations.METAFIELDS)
            for variant in node["variants"] if self.locations else ():
                finish(variant["inventoryItem"], "inventoryLevels", operations.LEVELS)
        return node


def _online(publication: Json) -> str:
    apps = (publication["catalog"] or {}).get("apps", {}).get("nodes", [])
    is_online = any(app["handle"] == "online_store" or app["title"] == "Online Store" for app in apps)
    return publication["id"] if is_online else ""
