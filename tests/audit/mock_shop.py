"""A shop's data, and resolvers for Shopify's schema with the habits that its API is known for.

It reads an export by itself, and shares no code with the audit.
"""

import copy
import datetime
import itertools
import json
import re
from collections import Counter

from graphql import GraphQLError

SCOPES = (
    "write_products write_inventory read_locations write_publications write_files read_orders read_all_orders"
)
ONLINE_STORE = "gid://shopify/Publication/2"
LISTS = ("variants", "media", "metafields", "inventoryLevels", "lineItems", "fulfillmentOrders", "apps")


def _is_json(value, shape=object):
    try:
        return isinstance(json.loads(value), shape)
    except ValueError:
        return False


METAFIELD_TYPES = {
    "single_line_text_field": lambda value: "\n" not in value,
    "multi_line_text_field": lambda value: True,
    "number_integer": re.compile(r"-?\d+").fullmatch,
    "number_decimal": re.compile(r"-?\d+(\.\d+)?").fullmatch,
    "boolean": re.compile(r"true|false").fullmatch,
    "date": re.compile(r"\d{4}-\d\d-\d\d").fullmatch,
    "color": re.compile(r"#[0-9a-fA-F]{6}").fullmatch,
    "product_reference": re.compile(r"gid://shopify/Product/\d+").fullmatch,
    "json": _is_json,
    "weight": lambda value: _is_json(value, dict) and json.loads(value).keys() == {"value", "unit"},
    "list.single_line_text_field": lambda value: _is_json(value, list),
}
"""Some of Shopify's types, each with its check of a value."""


class Refusal(Exception):
    """Becomes a mutation's `userErrors`."""


def connection(nodes):
    def page(info, first, after=None, namespace=None, **filters):
        if first > 250:
            raise GraphQLError("first cannot exceed 250")
        listed = [each for each in nodes if namespace in (None, each.get("namespace"))]
        start = int(after or 0)
        more = {"hasNextPage": start + first < len(listed), "endCursor": str(start + first)}
        return {"nodes": [view(each) for each in listed[start : start + first]], "pageInfo": more}

    return page


def view(node):
    if not isinstance(node, dict):
        return node
    shown = {key: connection(value) if key in LISTS else view(value) for key, value in node.items()}
    if "available" in node:
        shown["quantities"] = [{"quantity": node["available"]}]
    if "online" in node:
        shown["publishedAt"] = (
            "2024-01-01T00:00:00Z" if node["online"] and node.get("status") != "DRAFT" else None
        )
    return shown


def condition(column, relation, value):
    return {
        "__typename": f"CollectionSourceInclusionConditionProduct{column}",
        "relation": relation,
        "values": [value],
    }


class MockShop:
    """`made` lists the mutations that were carried out."""

    def __init__(self, rows, locations=("Main",)):
        self._numbers = itertools.count(1000)
        self.locations = [{"id": self.gid("Location"), "name": name} for name in locations]
        self.products, self.collections, self.orders = [], [], []
        self.scopes, self.domain = SCOPES.split(), "alder.myshopify.com"
        self.made, self.redirects, self.keys = [], {}, {}
        self.refuse = {}
        self.definitions = {}
        """The type of each product metafield that has a definition, by namespace and key."""
        by_handle = {}
        for row in rows:
            if row["Handle"] not in by_handle:
                self.products.append(by_handle.setdefault(row["Handle"], self._product(row)))
            self._add_row(by_handle[row["Handle"]], row)

    def gid(self, kind):
        return f"gid://shopify/{kind}/{next(self._numbers)}"

    def _product(self, row):
        online = row["Published"] != "false"
        return {
            "id": self.gid("Product"),
            "handle": row["Handle"],
            "title": row["Title"],
            "descriptionHtml": row["Body (HTML)"],
            "vendor": row["Vendor"],
            "productType": row["Type"],
            "tags": sorted(filter(None, map(str.strip, row["Tags"].split(",")))),
            "status": row.get("Status", "").upper() or ("ACTIVE" if online else "DRAFT"),
            "online": online,
            "isGiftCard": row["Gift Card"] == "true",
            "seo": {"title": row["SEO Title"] or None, "description": row["SEO Description"] or None},
            "optionNames": [row.get(f"Option{n} Name") or "Title" for n in (1, 2, 3)],
            **{name: [] for name in ("variants", "media", "metafields")},
        }

    def _add_row(self, product, row):
        if row.get("Image Src"):
            self._add_image(product, row["Image Src"], row["Image Alt Text"])
        if not row["Variant Price"]:
            return
        values = list(filter(None, (row.get(f"Option{n} Value") for n in (1, 2, 3))))
        counts = [int(row.get("Variant Inventory Qty") or 0), *[1] * len(self.locations)]
        item = {
            "id": self.gid("InventoryItem"),
            "tracked": bool(row.get("Variant Inventory Tracker", True)),
            "unitCost": {"amount": row["Cost per item"]} if row.get("Cost per item") else None,
            "measurement": {
                "weight": {"value": float(row.get("Variant Grams") or 0) / 1000, "unit": "KILOGRAMS"}
            },
            "inventoryLevels": [
                {"location": at, "available": n} for at, n in zip(self.locations, counts, strict=False)
            ],
        }
        variant = {
            "id": self.gid("ProductVariant"),
            "title": " / ".join(value.removeprefix("'") for value in values),
            "selectedOptions": [
                {"name": n, "value": v} for n, v in zip(product["optionNames"], values, strict=False)
            ],
            "sku": row["Variant SKU"].removeprefix("'") or None,
            "price": row["Variant Price"],
            "compareAtPrice": row["Variant Compare At Price"] or None,
            "barcode": row["Variant Barcode"].removeprefix("'") or None,
            "inventoryPolicy": row.get("Variant Inventory Policy", "deny").upper(),
            "inventoryItem": item,
        }
        product["variants"].append(variant)

    def _add_image(self, product, url, alt):
        image = {"__typename": "MediaImage", "id": self.gid("MediaImage"), "alt": alt, "image": {"url": url}}
        product["media"].append(image | {"mediaContentType": "IMAGE", "status": "READY"})

    def add_collection(self, title, conditions=(), picked=(), online=True):
        conditions = [each | {"id": self.gid("Condition")} for each in conditions]
        source = {"__typename": "CollectionConditionsSource", "id": self.gid("Source"), "shareable": False}
        source["inclusion"] = {"matchType": "ALL", "conditions": conditions}
        names = {"id": self.gid("Collection"), "handle": title.lower().replace(" ", "-"), "title": title}
        picked = [product["id"] for product in picked]
        self.collections.append(
            names | {"descriptionHtml": "", "sources": [source], "picked": picked, "shown": online}
        )
        return self.collections[-1]

    def add_order(self, days, payment="PAID", fulfillment="UNFULFILLED", shipments=1, **flags):
        created = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=days)
        order = {
            "id": self.gid("Order"),
            "name": f"#{1001 + len(self.orders)}",
            "createdAt": f"{created:%Y-%m-%dT%H:%M:%SZ}",
            "displayFinancialStatus": payment,
            "displayFulfillmentStatus": fulfillment,
            "totalPriceSet": {"shopMoney": {"amount": "30.0"}},
            "lineItems": [{"product": None}],
            "fulfillmentOrders": [
                {"id": self.gid("FulfillmentOrder"), "status": "OPEN"} for _ in range(shipments)
            ],
        }
        self.orders.append(order | {"cancelledAt": None, "closed": False, "test": False} | flags)
        return self.orders[-1]

    def members(self, collection):
        def holds(each, product):
            value = product["productType" if each["__typename"].endswith("Type") else "vendor"].lower()
            return (value == each["values"][0].lower()) == (each["relation"] == "EQUALS")

        conditions = collection["sources"][0]["inclusion"]["conditions"]
        return [
            product
            for product in self.products
            if product["id"] in collection["picked"]
            or (conditions and all(holds(c, product) for c in conditions))
        ]

    def state(self):
        """The products and collections, less the ids that change when a condition is made again."""
        products, collections = copy.deepcopy((self.products, self.collections))
        for collection in collections:
            for each in collection["sources"][0]["inclusion"]["conditions"]:
                del each["id"]
        return products, collections

    def made_twice(self):
        return [made for made, count in Counter(map(repr, self.made)).items() if count > 1]

    def variants(self):
        return [variant for product in self.products for variant in product["variants"]]

    def find(self, gid):
        media = [each for product in self.products for each in product["media"]]
        items = [variant["inventoryItem"] for variant in self.variants()]
        nodes = (*self.products, *self.collections, *self.orders, *self.variants(), *items, *media)
        return next((node for node in nodes if node["id"] == gid), None)

    def root(self):
        def collection(node):
            on = {"publishedOnPublication": lambda info, publicationId: node["shown"]}
            return node and node | on | {
                "products": connection([{"id": p["id"]} for p in self.members(node)])
            }

        def app(number, handle):
            catalog = {"__typename": "AppCatalog", "apps": [{"handle": handle, "title": handle}]}
            return {"id": f"gid://shopify/Publication/{number}", "catalog": catalog}

        def one(info, id):
            return view(self.find(id))

        def locations(info, includeLegacy, includeInactive, **page):
            listed = [
                each
                for each in self.locations
                if (includeLegacy or not each.get("isFulfillmentService"))
                and (includeInactive or each.get("isActive", True))
            ]
            return connection(listed)(info, **page)

        def products(info, query="status:active", **page):
            """The default is the one that the schema documents."""
            statuses = query.removeprefix("status:").upper().split(",")
            return connection([each for each in self.products if each["status"] in statuses])(info, **page)

        def definition(info, identifier):
            name = identifier["namespace"], identifier["key"]
            defined = identifier["ownerType"] == "PRODUCT" and name in self.definitions
            return {"id": "gid://shopify/MetafieldDefinition/1"} if defined else None

        fields = {
            "shop": lambda info: {"myshopifyDomain": self.domain},
            "currentAppInstallation": lambda info: {
                "accessScopes": [{"handle": each} for each in self.scopes]
            },
            "locations": locations,
            "metafieldDefinition": definition,
            "publications": connection([app(1, "pos"), app(2, "online_store")]),
            "products": products,
            "orders": connection(self.orders),
            "collections": lambda info, **page: connection(list(map(collection, self.collections)))(
                info, **page
            ),
            "collection": lambda info, id: collection(self.find(id)),
            **dict.fromkeys(("product", "order", "inventoryItem"), one),
            **{name: self._mutation(name) for name in dir(self) if name[0] != "_" and not name.islower()},
        }
        needs = {
            "locations": "locations",
            "publications": "publications",
            "orders": "orders",
            "fileUpdate": "files",
        }
        for name, scope in needs.items():
            if not any(each.partition("_")[2] == scope for each in self.scopes):
                fields[name] = self._denied
        return fields

    def _denied(self, info, **arguments):
        raise GraphQLError(
            f"Access denied for {info.field_name} field.", extensions={"code": "ACCESS_DENIED"}
        )

    def _mutation(self, name):
        def resolve(info, **arguments):
            key = None
            if name.startswith("inventory"):
                [idempotent] = info.field_nodes[0].directives
                values = getattr(info.variable_values, "coerced", info.variable_values)
                key = values[idempotent.arguments[0].value.name.value]
            if key in self.keys:
                return self.keys[key]
            try:
                if name in self.refuse:
                    raise Refusal(self.refuse[name], None)
                getattr(self, name)(**arguments)
                self.made.append((name, arguments))
                reply = {"userErrors": []}
            except Refusal as refusal:
                reply = {"userErrors": [dict(zip(("message", "code"), refusal.args, strict=False))]}
            if key:
                self.keys[key] = reply
            return reply

        return resolve

    def productUpdate(self, product, media=None):
        node, fields = self.find(product["id"]), dict(product)
        if "handle" in fields:
            if any(each["handle"] == fields["handle"] for each in self.products):
                raise Refusal("Handle has already been taken")
            if fields.pop("redirectNewHandle", False):
                self.redirects[node["handle"]] = fields["handle"]
        if "seo" in fields:
            seo = {name: fields["seo"].get(name) or None for name in ("title", "description")}
            fields["seo"] = seo | ({"title": None} if seo["title"] == node["title"] else {})
        if "tags" in fields:
            fields["tags"] = sorted(fields["tags"])
        for gid in fields.pop("collectionsToJoin", ()):
            self.find(gid)["picked"].append(node["id"])
        for gid in fields.pop("collectionsToLeave", ()):
            self.find(gid)["picked"].remove(node["id"])
        for each in media or ():
            self._add_image(node, each["originalSource"], each["alt"])
        node.update({name: value for name, value in fields.items() if name in node})

    def productVariantsBulkUpdate(self, productId, variants, **defaults):
        for fields in map(dict, variants):
            if "inventoryItem" in fields:
                fields["sku"] = fields.pop("inventoryItem")["sku"] or None
            assert self.find(fields["id"]) in self.find(productId)["variants"]
            self.find(fields["id"]).update(fields)

    def fileUpdate(self, files):
        for file in files:
            node = self.find(file["id"])
            node["alt"] = file.get("alt", node["alt"])
            for gid in file.get("referencesToRemove", ()):
                self.find(gid)["media"].remove(node)

    def collectionUpdate(self, collection):
        node, fields = self.find(collection["id"]), dict(collection)
        for update in fields.pop("sourcesToUpdate", ()):
            [source], change = node["sources"], update["condition"]["inclusion"]
            assert update["condition"]["id"] == source["id"]
            kept = [
                c for c in source["inclusion"]["conditions"] if c["id"] not in change["conditionsToDelete"]
            ]
            for [(name, each)] in map(dict.items, change["conditionsToCreate"]):
                made = condition(name.removeprefix("product"), each["relation"], *each["values"])
                kept.append(made | {"id": self.gid("Condition")})
            source["inclusion"]["conditions"] = kept
        node.update({name: value for name, value in fields.items() if name in node})

    def _level(self, change):
        levels = self.find(change["inventoryItemId"])["inventoryLevels"]
        [level] = [each for each in levels if each["location"]["id"] == change["locationId"]]
        if change["changeFromQuantity"] != level["available"]:
            raise Refusal("The changeFromQuantity no longer matches.", "CHANGE_FROM_QUANTITY_STALE")
        return level

    def inventorySetQuantities(self, input):
        for change in input["quantities"]:
            if change["quantity"] < 0:
                raise Refusal("The quantity can't be negative.", "INVALID_QUANTITY_NEGATIVE")
            self._level(change)["available"] = change["quantity"]

    def inventoryAdjustQuantities(self, input):
        for change in input["changes"]:
            self._level(change)["available"] += change["delta"]

    def metafieldsDelete(self, metafields):
        for each in metafields:
            node = self.find(each["ownerId"])
            name = each["namespace"], each["key"]
            node["metafields"] = [m for m in node["metafields"] if (m["namespace"], m["key"]) != name]

    def metafieldsSet(self, metafields):
        checked = list(map(self._checked_metafield, metafields))
        self.metafieldsDelete(metafields)
        for each in checked:
            self.find(each.pop("ownerId"))["metafields"].append(each)

    def _checked_metafield(self, metafield):
        defined = self.definitions.get((metafield["namespace"], metafield["key"]))
        if not (kind := metafield.get("type") or defined):
            raise Refusal("Type can't be blank", "BLANK")
        if kind not in METAFIELD_TYPES or defined not in (None, kind):
            raise Refusal(f"Type {kind} is unknown, or is not the definition's type", "INVALID_TYPE")
        if not metafield["value"].strip():
            raise Refusal("Value can't be blank", "BLANK")
        if not METAFIELD_TYPES[kind](metafield["value"]):
            raise Refusal(f"Value is not a valid {kind}", "INVALID_VALUE")
        return metafield | {"type": kind}

    def publishablePublish(self, id, input):
        assert [each["publicationId"] for each in input] == [ONLINE_STORE]
        self.find(id)["online"] = True

    def publishableUnpublish(self, id, input):
        self.find(id)["online"] = False

    def fulfillmentCreate(self, fulfillment):
        [wanted] = fulfillment["lineItemsByFulfillmentOrder"]
        for order in self.orders:
            for shipment in order["fulfillmentOrders"]:
                if shipment["id"] == wanted["fulfillmentOrderId"]:
                    if shipment["status"] == "CLOSED":
                        raise Refusal("Fulfillment order has an unfulfillable status")
                    shipment["status"] = "CLOSED"
                    whole = all(each["status"] == "CLOSED" for each in order["fulfillmentOrders"])
                    order["displayFulfillmentStatus"] = "FULFILLED" if whole else "PARTIALLY_FULFILLED"
