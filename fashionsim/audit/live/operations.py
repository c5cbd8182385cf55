"""Every GraphQL operation that is sent. The tests hold each capitalised name to Shopify's schema.

A list that a query cuts short has a query of its own, which gives the `owner` whose `$id` it takes.
"""

_MORE = "pageInfo { hasNextPage endCursor }"
_PAGE = "$first: Int!, $after: String"
_PAGED = "(first: $first, after: $after)"
_STOCK = "$stock: Boolean!, $levels: Int!"
_ERRORS = "userErrors { message }"

_LEVELS = f'{{ nodes {{ location {{ id }} quantities(names: ["available"]) {{ quantity }} }} {_MORE} }}'
_VARIANTS = f"""{{ nodes {{
  id title sku price compareAtPrice barcode inventoryPolicy selectedOptions {{ name value }}
  inventoryItem {{
    id tracked unitCost {{ amount }} measurement {{ weight {{ value unit }} }}
    inventoryLevels(first: $levels, includeInactive: false) @include(if: $stock) {_LEVELS}
  }}
}} {_MORE} }}"""
_MEDIA = f"{{ nodes {{ id alt mediaContentType status ... on MediaImage {{ image {{ url }} }} }} {_MORE} }}"
_METAFIELDS = f"{{ nodes {{ namespace key type value }} {_MORE} }}"
_PRODUCT = f"""{{
  id handle title descriptionHtml vendor productType tags status isGiftCard publishedAt
  seo {{ title description }}
  variants(first: 10) {_VARIANTS}
  media(first: 10) {_MEDIA}
  metafields(first: 5, namespace: "custom") {_METAFIELDS}
}}"""
_MEMBERS = f"{{ nodes {{ id }} {_MORE} }}"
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
LOCATIONS = f"""query Locations({_PAGE}) {{
  locations(first: $first, after: $after, includeLegacy: true, includeInactive: false) {{
    nodes {{ id name }} {_MORE}
  }}
}}"""
PUBLICATIONS = f"""query Publications({_PAGE}) {{
  publications(first: $first, after: $after, catalogType: APP) {{
    nodes {{ id catalog {{ ... on AppCatalog {{ apps(first: 1) {{ nodes {{ handle title }} }} }} }} }} {_MORE}
  }}
}}"""
# The schema gives `active` as the default of the status filter.
PRODUCTS = f"""query Products({_PAGE}, {_STOCK}) {{
  products(first: $first, after: $after, query: "status:active,archived,draft,unlisted") {{
    nodes {_PRODUCT} {_MORE}
  }}
}}"""
PRODUCT = f"query Product($id: ID!, {_STOCK}) {{ owner: product(id: $id) {_PRODUCT} }}"
VARIANTS = f"""query Variants($id: ID!, {_PAGE}, {_STOCK}) {{
  owner: product(id: $id) {{ variants{_PAGED} {_VARIANTS} }}
}}"""
MEDIA = f"query Media($id: ID!, {_PAGE}) {{ owner: product(id: $id) {{ media{_PAGED} {_MEDIA} }} }}"
METAFIELDS = f"""query Metafields($id: ID!, {_PAGE}) {{
  owner: product(id: $id) {{ metafields(first: $first, after: $after, namespace: "custom") {_METAFIELDS} }}
}}"""
METAFIELD_DEFINITION = """query MetafieldDefinition($namespace: String!, $key: String!) {
  metafieldDefinition(identifier: {ownerType: PRODUCT, namespace: $namespace, key: $key}) { id }
}"""
LEVELS = f"""query Levels($id: ID!, {_PAGE}) {{
  owner: inventoryItem(id: $id) {{
    inventoryLevels(first: $first, after: $after, includeInactive: false) {_LEVELS}
  }}
}}"""
COLLECTIONS = (
    f"query Collections({_PAGE}, {_ONLINE}) {{ collections{_PAGED} {{ nodes {_COLLECTION} {_MORE} }} }}"
)
COLLECTION = f"query Collection($id: ID!, {_ONLINE}) {{ owner: collection(id: $id) {_COLLECTION} }}"
MEMBERS = (
    f"query Members($id: ID!, {_PAGE}) {{ owner: collection(id: $id) {{ products{_PAGED} {_MEMBERS} }} }}"
)
ORDERS = f"""query Orders({_PAGE}) {{
  orders(first: $first, after: $after, query: "status:open") {{ nodes {_ORDER} {_MORE} }}
}}"""
ORDER = f"query Order($id: ID!) {{ owner: order(id: $id) {_ORDER} }}"
SHIPMENTS = f"""query Shipments($id: ID!, {_PAGE}) {{
  owner: order(id: $id) {{ fulfillmentOrders{_PAGED} {{ nodes {{ id status }} {_MORE} }} }}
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
