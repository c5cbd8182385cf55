"""The audit of a live Shopify shop, through the Admin GraphQL API.

`connection` sends requests, `shop` holds the GraphQL operations and reads the shop with them, and `records`
converts the replies. `environment` plays an episode on those records, under the limits in `commands`. `edits`
writes each edit to the `journal` before sending it, and can undo a journal.
"""
