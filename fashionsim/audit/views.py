"""An observation's data as compact text for a language model."""

import json
from collections.abc import Callable
from typing import Any

Data = dict[str, Any]


def briefing_lines(data: Data) -> list[str]:
    return [
        'An action is one command: {"command": "query_products", "params": {}}. Each step costs a little; '
        "repeats, junk and new faults cost more. The lists show every fault without opening records singly.",
        "Issues:",
        *(f"- {name}: {meaning}" for name, meaning in data["rules"].items()),
        "A fix must be sensible:",
        *(f"- {standard}" for standard in data["standards"]),
        "Commands (? is optional; a parameter with no type is text; product_id is a handle or an id):",
        *(f"- {signature} {purpose}" for signature, purpose in data["commands"].items()),
    ]


def data_lines(data: Data) -> list[str]:
    lines: list[str] = []
    for key, value in data.items():
        if key in _LISTS and value:
            legend, line = _LISTS[key]
            lines += [legend, *map(line, value)]
        elif key == "inventory":
            lines += _inventory(value)
        elif key not in ("total", "next_page", "changes") and value:
            lines.append(f"{key}: {_json(value)}")
    return lines


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _product(product: Data) -> str:
    debris = f" debris {product['description_debris']}" if product["description_debris"] else ""
    cells = (
        product["handle"],
        product["title"],
        product["product_type"],
        product["vendor"],
        product["status"] + " gift card" * product["gift_card"],
        f"tags {len(product['tags'])}",
        f"desc {product['description_chars']}{debris}",
        f"seo {product['seo_title_chars']}/{product['seo_description_chars']}",
        " ".join(f"{image['id']}:{image['alt_text_chars']}" for image in product["images"]) or "no images",
        " ".join(key.removeprefix("custom.") for key, value in product["metafields"].items() if value) or "-",
        "; ".join(map(_variant, product["variants"])),
    )
    return " | ".join(cells)


def _variant(variant: Data) -> str:
    extras = (("was", variant["compare_at_price"]), ("cost", variant["cost"]))
    amounts = "".join(f" {label} {amount:.15g}" for label, amount in extras if amount is not None)
    return f"{variant['id']} {_json(variant['sku'])} {variant['price']:.15g}{amounts}"


def _collection(collection: Data) -> str:
    rules = [collection["criterion"]] if collection["criterion"] else collection["rules"]
    test = " and ".join(f"{rule['column']} {rule['relation']} {_json(rule['condition'])}" for rule in rules)
    members = ", ".join(collection["members"]) or "no members"
    return " | ".join((collection["id"], collection["title"], collection["kind"], test, members))


def _order(order: Data) -> str:
    return f"{order['id']} {order['financial_status']} {order['fulfillment_status']} {order['age_days']}"


def _issue(issue: Data) -> str:
    if "command" in issue:
        blanks = f" and fill in {', '.join(issue['fill_in'])}" if issue["fill_in"] else ""
        return f"- {issue['description']}. Use {issue['command']} {_json(issue['params'])}{blanks}"
    ids = {key: value for key, value in issue.items() if key not in ("rule", "category", "description")}
    return f"- {issue['description']} {_json(ids)}"


def _inventory(rows: list[Data]) -> list[str]:
    if not rows:
        return []
    levels = (f"{row['variant_id']} {'/'.join(map(str, row['levels'].values()))}" for row in rows)
    return [f"variant {'/'.join(rows[0]['levels'])}", "; ".join(levels)]


_LISTS: dict[str, tuple[str, Callable[[Data], str]]] = {
    "products": (
        "handle | title | type | vendor | status | tag count | description characters | "
        "SEO title/description characters | image:alt text characters | metafields set | "
        "variant SKU price [was compare-at] [cost]",
        _product,
    ),
    "collections": ("id | title | kind | rules, or the criterion if not smart | members", _collection),
    "orders": ("order payment fulfillment age_days", _order),
    "issues": ("issues:", _issue),
}
