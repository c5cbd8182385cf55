"""Reading a live shop: every GraphQL operation that is sent, and converting the replies into records."""

import datetime
from collections.abc import Callable, Iterable, Iterator

from fashionsim.audit import clean
from fashionsim.audit.live.connection import Connection, Json, Refused, ShopError, TooCostly
from fashionsim.audit.records import (
    Collection,
    Condition,
    Image,
    Order,
    Product,
    Record,
    Store,
    Variant,
    selected,
)
from fashionsim.audit.text import slug

_PAGE_INFO = "pageInfo { hasNextPage endCursor }"
_ARGS = "$first: Int!, $after: String"
_PAGED = "(first: $first, after: $after)"
_STOCK = "$stock: Boolean!, $levels: Int!"
_ERRORS = "userErrors { message }"

_LEVELS = f'{{ nodes {{ location {{ id }} quantities(names: ["available"]) {{ quantity }} }} {_PAGE_INFO} }}'
_VARIANTS = f"""{{ nodes {{
  id title sku price compareAtPrice barcode inventoryPolicy selectedOptions {{ name value }}
  inventoryItem {{
    id tracked unitCost {{ amount }} measurement {{ weight {{ value unit }} }}
    inventoryLevels(first: $levels, includeInactive: false) @include(if: $stock) {_LEVELS}
  }}
}} {_PAGE_INFO} }}"""
_MEDIA = (
    f"{{ nodes {{ id alt mediaContentType status ... on MediaImage {{ image {{ url }} }} }} {_PAGE_INFO} }}"
)
_METAFIELDS = f"{{ nodes {{ namespace key type value }} {_PAGE_INFO} }}"
_PRODUCT = f"""{{
  id handle title descriptionHtml vendor productType tags status isGiftCard publishedAt
  seo {{ title description }}
  variants(first: 10) {_VARIANTS}
  media(first: 10) {_MEDIA}
  metafields(first: 5, namespace: "custom") {_METAFIELDS}
}}"""
_MEMBERS = f"{{ nodes {{ id }} {_PAGE_INFO} }}"
_ONLINE = "$online: Boolean!, $publication: ID!"
_COLLECTION = f"""{{
  id handle title descriptionHtml
  publishedOnPublication(publicationId: $publication) @include(if: $online)
  sources {{ __typename id ... on CollectionConditionsSource {{
    shareable
    inclusion {{ matchType conditions {{
      __typename id
      ... on CollectionSourceInclusionConditionProductType {{ typeRelation: relation values }}
      ... on CollectionSourceInclusionConditionProductVendor {{ vendorRelation: relation values }}
    }} }}
  }} }}
  products(first: 25) {_MEMBERS}
}}"""
_ORDER = """{
  id name createdAt cancelledAt closed test displayFinancialStatus displayFulfillmentStatus
  totalPriceSet { shopMoney { amount } }
  lineItems(first: 1) { nodes { product { id } } }
}"""

SHOP = "query Shop { shop { myshopifyDomain } currentAppInstallation { accessScopes { handle } } }"
# Shopify calls a fulfilment service's location legacy. Nothing can be sold from an inactive location.
LOCATIONS = f"""query Locations({_ARGS}) {{
  locations(first: $first, after: $after, includeLegacy: true, includeInactive: false) {{
    nodes {{ id name }} {_PAGE_INFO}
  }}
}}"""
PUBLICATIONS = f"""query Publications({_ARGS}) {{
  publications(first: $first, after: $after, catalogType: APP) {{
    nodes {{ id catalog {{ ... on AppCatalog {{ apps(first: 1) {{ nodes {{ handle title }} }} }} }} }}
    {_PAGE_INFO}
  }}
}}"""
# The schema gives `active` as the default of the status filter.
PRODUCTS = f"""query Products({_ARGS}, {_STOCK}) {{
  products(first: $first, after: $after, query: "status:active,archived,draft,unlisted") {{
    nodes {_PRODUCT} {_PAGE_INFO}
  }}
}}"""
PRODUCT = f"query Product($id: ID!, {_STOCK}) {{ owner: product(id: $id) {_PRODUCT} }}"
VARIANTS = f"""query Variants($id: ID!, {_ARGS}, {_STOCK}) {{
  owner: product(id: $id) {{ variants{_PAGED} {_VARIANTS} }}
}}"""
MEDIA = f"query Media($id: ID!, {_ARGS}) {{ owner: product(id: $id) {{ media{_PAGED} {_MEDIA} }} }}"
METAFIELDS = f"""query Metafields($id: ID!, {_ARGS}) {{
  owner: product(id: $id) {{ metafields(first: $first, after: $after, namespace: "custom") {_METAFIELDS} }}
}}"""
METAFIELD_DEFINITION = """query MetafieldDefinition($namespace: String!, $key: String!) {
  metafieldDefinition(identifier: {ownerType: PRODUCT, namespace: $namespace, key: $key}) { id }
}"""
LEVELS = f"""query Levels($id: ID!, {_ARGS}) {{
  owner: inventoryItem(id: $id) {{
    inventoryLevels(first: $first, after: $after, includeInactive: false) {_LEVELS}
  }}
}}"""
COLLECTIONS = (
    f"query Collections({_ARGS}, {_ONLINE}) {{ collections{_PAGED} {{ nodes {_COLLECTION} {_PAGE_INFO} }} }}"
)
COLLECTION = f"query Collection($id: ID!, {_ONLINE}) {{ owner: collection(id: $id) {_COLLECTION} }}"
MEMBERS = (
    f"query Members($id: ID!, {_ARGS}) {{ owner: collection(id: $id) {{ products{_PAGED} {_MEMBERS} }} }}"
)
ORDERS = f"""query Orders({_ARGS}) {{
  orders(first: $first, after: $after, query: "status:open") {{ nodes {_ORDER} {_PAGE_INFO} }}
}}"""
ORDER = f"query Order($id: ID!) {{ owner: order(id: $id) {_ORDER} }}"
SHIPMENTS = f"""query Shipments($id: ID!, {_ARGS}) {{
  owner: order(id: $id) {{ fulfillmentOrders{_PAGED} {{ nodes {{ id status }} {_PAGE_INFO} }} }}
}}"""

UPDATE_PRODUCT = f"""mutation UpdateProduct($product: ProductUpdateInput!, $media: [CreateMediaInput!]) {{
  productUpdate(product: $product, media: $media) {{ {_ERRORS} }}
}}"""
UPDATE_VARIANT = f"""mutation UpdateVariant($product: ID!, $variant: ProductVariantsBulkInput!) {{
  productVariantsBulkUpdate(productId: $product, variants: [$variant]) {{ {_ERRORS} }}
}}"""
UPDATE_FILE = f"mutation UpdateFile($file: FileUpdateInput!) {{ fileUpdate(files: [$file]) {{ {_ERRORS} }} }}"
UPDATE_COLLECTION = f"""mutation UpdateCollection($collection: CollectionUpdateInput!) {{
  collectionUpdate(collection: $collection) {{ {_ERRORS} }}
}}"""
SET_STOCK = """mutation SetStock($level: InventoryQuantityInput!, $key: String!) {
  inventorySetQuantities(input: {name: "available", reason: "correction", quantities: [$level]})
  @idempotent(key: $key) { userErrors { message code } }
}"""
ADJUST_STOCK = """mutation AdjustStock($change: InventoryChangeInput!, $key: String!) {
  inventoryAdjustQuantities(input: {name: "available", reason: "correction", changes: [$change]})
  @idempotent(key: $key) { userErrors { message code } }
}"""
SET_METAFIELD = f"""mutation SetMetafield($metafield: MetafieldsSetInput!) {{
  metafieldsSet(metafields: [$metafield]) {{ {_ERRORS} }}
}}"""
DELETE_METAFIELD = f"""mutation DeleteMetafield($metafield: MetafieldIdentifierInput!) {{
  metafieldsDelete(metafields: [$metafield]) {{ {_ERRORS} }}
}}"""
PUBLISH, UNPUBLISH = (
    f"""mutation {verb}($id: ID!, $publication: ID!) {{
      publishable{verb}(id: $id, input: [{{publicationId: $publication}}]) {{ {_ERRORS} }}
    }}"""
    for verb in ("Publish", "Unpublish")
)
FULFIL = f"""mutation Fulfil($shipment: ID!) {{
  fulfillmentCreate(
    fulfillment: {{lineItemsByFulfillmentOrder: [{{fulfillmentOrderId: $shipment}}], notifyCustomer: false}}
  ) {{ {_ERRORS} }}
}}"""


_PAGE, _MAX_LEVELS = 250, 20
_NO_PUBLICATION = "gid://shopify/Publication/0"
"""A required variable needs a value, even where its field is skipped."""
_PROGRESS_EVERY = 250
_NO_STOCK = "negative_stock was not checked"
_NO_CHANNELS = "nothing can be published, and hidden collections are checked too"


_GRAMS = {"GRAMS": 1, "KILOGRAMS": 1000, "OUNCES": 28.35, "POUNDS": 453.6}
_RELATIONS = ("EQUALS", "NOT_EQUALS", "CONTAINS")
_FULFILLMENT = {
    **dict.fromkeys(("OPEN", "REQUEST_DECLINED", "RESTOCKED"), "unfulfilled"),
    "PARTIALLY_FULFILLED": "partial",
    "FULFILLMENT_NOT_REQUIRED": "fulfilled",
}


def kind_of(gid: str) -> str:
    return gid.split("/")[3]


class ShopClient:
    """Reads a shop. The app's scopes are checked on opening, and `notes` says what they leave unchecked."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self._sizes = connection, dict[str, int]()
        about = connection.query(SHOP)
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
            self._optional(LOCATIONS, "locations", _NO_STOCK, "read_inventory", "read_locations") or []
        )
        channels = self._optional(PUBLICATIONS, "publications", _NO_CHANNELS, "read_publications")
        self.publication: str = next(filter(None, map(_online, channels or ())), "")
        """The id of the online store's publication, or ""."""
        self.is_online = bool(self.publication) or channels is None
        if not self.is_online:
            self.notes.append("the shop has no online store, so unpublished_product was not checked")
        self._stock: Json = {
            "stock": bool(self.locations),
            "levels": min(len(self.locations), _MAX_LEVELS) or 1,
        }
        self._online: Json = {
            "online": bool(self.publication),
            "publication": self.publication or _NO_PUBLICATION,
        }

    def _has_scopes(self, consequence: str, *scopes: str) -> bool:
        if lacking := [scope for scope in scopes if scope not in self._scopes]:
            self.notes.append(f"the app lacks the scope {' and '.join(lacking)}, so {consequence}")
        return not lacking

    def _optional(self, operation: str, field: str, consequence: str, *scopes: str) -> list[Json] | None:
        """Read a list. If access is denied, even with the right scopes, note that and return None."""
        try:
            return list(self.pages(operation, field)) if self._has_scopes(consequence, *scopes) else None
        except Refused as refusal:
            self.notes.append(f"{consequence}: {refusal}")
            return None

    def products(self, progress: Callable[[str], None] = lambda message: None) -> Iterator[Json]:
        for count, product in enumerate(self.pages(PRODUCTS, "products", **self._stock), 1):
            yield self._with_all_pages(product)
            if count % _PROGRESS_EVERY == 0:
                progress(f"{self.name}: read {count:,} products")

    def collections(self) -> list[Json]:
        return [self._with_all_pages(each) for each in self.pages(COLLECTIONS, "collections", **self._online)]

    def orders(self) -> list[Json]:
        """Read the open orders, without cancelled and test ones."""
        found = self._optional(ORDERS, "orders", "stuck_order was not checked", "read_orders")
        if found is not None:
            self._has_scopes("orders over 60 days old were not checked", "read_all_orders")
        return [each for each in found or () if not (each["cancelledAt"] or each["closed"] or each["test"])]

    def fetch(self, gid: str) -> Json:
        """Read a product, collection or order as it is now."""
        operation, variables = {
            "Product": (PRODUCT, self._stock),
            "Collection": (COLLECTION, self._online),
            "Order": (ORDER, {}),
        }[kind_of(gid)]
        if (node := self.connection.query(operation, id=gid, **variables)["owner"]) is None:
            raise Refused("it is no longer in the shop")
        return self._with_all_pages(node)

    def pages(
        self, operation: str, field: str, after: str | None = None, **variables: object
    ) -> Iterator[Json]:
        """Yield every node of a paged list.

        Shopify reveals a page's cost only by refusing it, so each query learns its own page size.
        """
        while True:
            first = self._sizes.get(operation, _PAGE)
            try:
                data = self.connection.query(operation, first=first, after=after, **variables)
            except TooCostly as error:
                if first == 1:
                    raise
                self._sizes[operation] = max(min(int(first * error.share), first * 3 // 4), 1)
                continue
            if (owner := data.get("owner", data)) is None:  # Deleted in the meantime.
                return
            yield from owner[field]["nodes"]
            if not owner[field]["pageInfo"]["hasNextPage"]:
                return
            after = owner[field]["pageInfo"]["endCursor"]

    def _with_all_pages(self, node: Json) -> Json:
        """Replace the first page of each nested list with the whole list."""

        def finish(owner: Json, field: str, operation: str, **variables: object) -> None:
            owner[field], more = owner[field]["nodes"], owner[field]["pageInfo"]
            if more["hasNextPage"]:
                owner[field] += self.pages(operation, field, more["endCursor"], id=owner["id"], **variables)

        if kind_of(node["id"]) == "Collection":
            finish(node, "products", MEMBERS)
        elif kind_of(node["id"]) == "Product":
            finish(node, "variants", VARIANTS, **self._stock)
            finish(node, "media", MEDIA)
            finish(node, "metafields", METAFIELDS)
            for variant in node["variants"] if self.locations else ():
                finish(variant["inventoryItem"], "inventoryLevels", LEVELS)
        return node


def _online(publication: Json) -> str:
    apps = (publication["catalog"] or {}).get("apps", {}).get("nodes", [])
    is_online = any(app["handle"] == "online_store" or app["title"] == "Online Store" for app in apps)
    return publication["id"] if is_online else ""


class ShopCache:
    """A shop as it was last read. Records have short ids, since an agent pays for every character."""

    def __init__(self, shop: ShopClient, products: Iterable[Json]) -> None:
        self.shop = shop
        self.nodes: dict[str, Json] = {}
        """Shopify's node for each record id."""
        self.gids: dict[str, str] = {}
        """Shopify's global id for each product, variant and image."""
        self.locations: dict[str, str] = {}
        for location in shop.locations:
            self.locations[clean.unused(slug(location["name"]) or "location", self.locations)] = location[
                "id"
            ]
        self.store = Store({}, {}, {}, tuple(self.locations))
        for node in products:
            self.store.products[self._short_id("P", node)] = self._product(node)
            self.nodes[self._short_id("P", node)] = node
        for node in shop.collections():
            key = clean.unused(node["handle"], self.nodes)
            self.nodes[key], self.store.collections[key] = node, self._collection(key, node)
        for node in shop.orders():
            key = clean.unused(f"#{node['name'].removeprefix('#')}", self.nodes)
            self.nodes[key], self.store.orders[key] = node, _order(key, node)

    def refreshed(self, key: str, node: Json) -> Record:
        self.nodes[key] = node
        if kind_of(node["id"]) == "Product":
            return self._product(node)
        return self._collection(key, node) if kind_of(node["id"]) == "Collection" else _order(key, node)

    def _short_id(self, letter: str, node: Json) -> str:
        self.gids[key := _short_id(letter, node)] = node["id"]
        return key

    def _product(self, node: Json) -> Product:
        images = [
            Image(
                self._short_id("I", each),
                (each.get("image") or {}).get("url", ""),
                (each["alt"] or "").strip(),
            )
            for each in node["media"]
            if each["mediaContentType"] == "IMAGE" and each["status"] != "FAILED"
        ]
        return Product(
            id=self._short_id("P", node),
            handle=node["handle"],
            title=" ".join(node["title"].split()),
            description=node["descriptionHtml"].strip(),
            vendor=node["vendor"],
            product_type=node["productType"],
            tags=tuple(node["tags"]),
            status=node["status"].lower(),
            seo_title=(node["seo"]["title"] or "").strip(),
            seo_description=(node["seo"]["description"] or "").strip(),
            variants=tuple(map(self._variant, node["variants"])),
            images=tuple(images),
            metafields={f"{each['namespace']}.{each['key']}": each["value"] for each in node["metafields"]},
            gift_card=node["isGiftCard"],
            published=bool(node["publishedAt"]) or not self.shop.is_online,
            option_names=tuple(o["name"] for each in node["variants"][:1] for o in each["selectedOptions"]),
        )

    def _variant(self, node: Json) -> Variant:
        item = node["inventoryItem"]
        levels, weight = levels_of(node), item["measurement"]["weight"]
        return Variant(
            id=self._short_id("V", node),
            title=node["title"],
            sku=(node["sku"] or "").strip(),
            price=float(node["price"]),
            compare_at_price=float(node["compareAtPrice"] or 0) or None,
            cost=float(item["unitCost"]["amount"]) or None if item["unitCost"] else None,
            barcode=(node["barcode"] or "").strip(),
            stock=tuple(levels.get(gid, 0) for gid in self.locations.values()) or (0,),
            options=tuple(each["value"] for each in node["selectedOptions"]),
            grams=weight["value"] * _GRAMS[weight["unit"]] if weight else 0.0,
            counted=item["tracked"] and node["inventoryPolicy"] == "DENY",
        )

    def _collection(self, key: str, node: Json) -> Collection:
        members = tuple(
            each for each in (_short_id("P", p) for p in node["products"]) if each in self.store.products
        )
        criterion, eligible = None, members
        for column in ("type", "vendor"):
            titled = Condition(column, "equals", node["title"])
            matching = selected((titled,), self.store)
            if any(self.store.products[each].status != "archived" for each in matching):
                criterion, eligible = titled, tuple(dict.fromkeys([*members, *matching]))
                break
        by_hand = all("inclusion" in each and not each["inclusion"]["conditions"] for each in node["sources"])
        kind, rules = "manual" if by_hand else "smart", tuple(Condition(**each) for each in rules_of(node))
        published = node.get("publishedOnPublication", True)
        return Collection(
            key, node["title"], kind, criterion, eligible, members, rules, node["descriptionHtml"], published
        )


def _short_id(letter: str, node: Json) -> str:
    return f"{letter}{node['id'].rpartition('/')[2]}"


def levels_of(variant: Json) -> dict[str, int]:
    """Return the available quantity at each location that stocks the variant."""
    levels = variant["inventoryItem"].get("inventoryLevels", ())
    return {each["location"]["id"]: each["quantities"][0]["quantity"] for each in levels}


def rules_of(collection: Json) -> list[dict[str, str]]:
    """Return a collection's rules if `update_collection` could restore them all, and otherwise none."""
    [source, *others] = collection["sources"] or [{}]
    if others or "inclusion" not in source or source["shareable"]:
        return []
    conditions, rules = source["inclusion"]["conditions"], []
    for each in conditions:
        column = "type" if "typeRelation" in each else "vendor"
        relation = each.get(f"{column}Relation")
        if relation not in _RELATIONS or len(each["values"]) != 1:
            return []
        rules.append({"column": column, "relation": relation.lower(), "condition": each["values"][0]})
    return rules if len(rules) == 1 or source["inclusion"]["matchType"] == "ALL" else []


def fulfillment_of(order: Json) -> str:
    status: str = order["displayFulfillmentStatus"]
    return _FULFILLMENT.get(status, status.lower())


def _order(key: str, node: Json) -> Order:
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(node["createdAt"])
    products = [_short_id("P", line["product"]) for line in node["lineItems"]["nodes"] if line["product"]]
    total, payment = float(node["totalPriceSet"]["shopMoney"]["amount"]), node["displayFinancialStatus"] or ""
    return Order(key, "".join(products), total, payment.lower(), fulfillment_of(node), age.days)
