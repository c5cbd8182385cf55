"""The audit's action and observation, and the observation as text for a language model.

The text has a full form (`_data_lines`) and a compact one (`_data_parts`), in which each list says how to ask
for the rows that it leaves out.
"""

import json
import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from fashionsim.audit.text import slug
from fashionsim.compact import Listing, Part, Prose
from fashionsim.core.environment import Observation
from fashionsim.core.validation import checked_flag

if TYPE_CHECKING:  # A client reads observations without loading every command.
    from fashionsim.audit.queries import (
        CollectionSummary,
        OrderSummary,
        ProductSummary,
        StockLevels,
        VariantSummary,
    )

Data = dict[str, Any]
"""A command's answer, whose keys depend on the command."""

_MAX_NAMED = 8


def _briefing_lines(data: Data) -> list[str]:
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


def _data_lines(data: Data) -> list[str]:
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


def _product(product: "ProductSummary") -> str:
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


def _variant(variant: "VariantSummary") -> str:
    return f"{variant['id']} {_json(variant['sku'])} {_amounts(variant)}"


def _collection(collection: "CollectionSummary") -> str:
    rules = [collection["criterion"]] if collection["criterion"] else collection["rules"]
    test = " and ".join(f"{rule['column']} {rule['relation']} {_json(rule['condition'])}" for rule in rules)
    members = ", ".join(collection["members"]) or "no members"
    return " | ".join((collection["id"], collection["title"], collection["kind"], test, members))


def _order(order: "OrderSummary") -> str:
    return f"{order['id']} {order['financial_status']} {order['fulfillment_status']} {order['age_days']}"


def _issue(issue: Data) -> str:
    if "command" in issue:
        blanks = f" and fill in {', '.join(issue['fill_in'])}" if issue["fill_in"] else ""
        return f"- {issue['description']}. Use {issue['command']} {_json(issue['params'])}{blanks}"
    ids = {key: value for key, value in issue.items() if key not in ("rule", "category", "description")}
    return f"- {issue['description']} {_json(ids)}"


def _inventory(rows: list["StockLevels"]) -> list[str]:
    if not rows:
        return []
    levels = (f"{row['variant_id']} {'/'.join(map(str, row['levels'].values()))}" for row in rows)
    return [f"variant {'/'.join(rows[0]['levels'])}", "; ".join(levels)]


_LISTS: dict[str, tuple[str, Callable[[Any], str]]] = {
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


def _data_parts(data: Data) -> list[Part]:
    return [
        _LISTINGS[key](value) if key in _LISTINGS and value else Prose("\n".join(_data_lines({key: value})))
        for key, value in data.items()
    ]


def _products(products: list["ProductSummary"]) -> Listing:
    """List products in page order, so that a smaller page can go on where this list stops."""
    columns = (
        *("handle", "title if unlike it", "type", "vendor", "status if not active", "tag count"),
        *("description characters", "SEO title/description characters", "image:alt text characters"),
        *("metafields set", "variants and SKUs = price [was compare-at] [cost]"),
    )
    return Listing(
        "Products",
        columns,
        list(map(_product_outline, products)),
        lambda shown: f"so go through the pages of query_products with limit {max(shown - 1, 1)}",
    )


def _product_outline(product: "ProductSummary") -> tuple[object, ...]:
    return (
        product["handle"],
        product["title"] * (slug(product["title"]) != product["handle"]),
        product["product_type"],
        product["vendor"],
        (product["status"].removeprefix("active") + " gift card" * product["gift_card"]).strip(),
        len(product["tags"]),
        f"{product['description_chars']} debris {product['description_debris']}".removesuffix(" debris "),
        f"{product['seo_title_chars']}/{product['seo_description_chars']}",
        " ".join(f"{image['id']}:{image['alt_text_chars']}" for image in product["images"]) or "no images",
        " ".join(key.removeprefix("custom.") for key, value in product["metafields"].items() if value) or "-",
        "; ".join(
            f"{', '.join(map(_sku, alike))} = {amounts}"
            for amounts, alike in groupby(product["variants"], _amounts)
        ),
    )


def _sku(variant: "VariantSummary") -> str:
    sku = variant["sku"]
    return f"{variant['id']} {sku if sku.replace('-', '').isalnum() else json.dumps(sku, ensure_ascii=False)}"


def _amounts(variant: "VariantSummary") -> str:
    amounts = (("", variant["price"]), (" was ", variant["compare_at_price"]), (" cost ", variant["cost"]))
    return "".join(f"{label}{amount:.15g}" for label, amount in amounts if amount is not None)


def _listing_of(key: str, rows: Sequence[object], rest: str | Callable[[int], str]) -> Listing:
    """Build a listing whose rows are written as in the full form."""
    legend, *lines = _data_lines({key: rows})
    columns = legend.removesuffix(":").split(" | ")
    return Listing(key.title(), columns, [_cells(line, len(columns)) for line in lines], rest)


def _cells(line: str, count: int) -> list[str]:
    return line.split(" | ", count - 1)


def _collections(collections: list["CollectionSummary"]) -> Listing:
    def rest(shown: int) -> str:
        ids = [each["id"] for each in collections[shown:][: min(3 * shown, _MAX_NAMED)]]
        return "which query_collection opens" + f", starting with {', '.join(ids)}" * bool(ids)

    return _listing_of("collections", collections, rest)


def _orders(orders: list["OrderSummary"]) -> Listing:
    oldest = sorted(
        orders, key=lambda order: (order["fulfillment_status"] == "fulfilled", -order["age_days"])
    )
    return _listing_of("orders", oldest, "which are newer or fulfilled")


def _issues(issues: list[Data]) -> Listing:
    rows = [[line.removeprefix("- ")] for line in _data_lines({"issues": issues})[1:]]
    return Listing("Issues", ["what and where"], rows, "which show once these are repaired")


def _inventory_outline(variants: list["StockLevels"]) -> Listing:
    lowest = sorted(variants, key=lambda row: min(row["levels"].values(), default=0))
    rows = [(row["variant_id"], *row["levels"].values()) for row in lowest]
    return Listing("Stock", ("variant", *variants[0]["levels"]), rows, "with no lower level")


_LISTINGS: dict[str, Callable[[list[Any]], Listing]] = {
    "products": _products,
    "collections": _collections,
    "orders": _orders,
    "issues": _issues,
    "inventory": _inventory_outline,
}


class AuditAction(BaseModel):
    """One command. An unknown command or bad parameters use up a step, and the message says why."""

    model_config = ConfigDict(extra="forbid")

    command: str
    params: Annotated[dict[str, Any], BeforeValidator(lambda params: {} if params is None else params)] = (
        Field(default_factory=dict)
    )
    metadata: dict[str, Any] = Field(default_factory=dict, exclude=True, description="Ignored.")


class AuditObservation(Observation):
    """The answer to the last command, and the audit's progress."""

    shows_whole_state = False

    message: str
    data: dict[str, Any] = Field(description="The command's answer; after a reset, the rules.")
    issues_remaining: int = Field(description="The task's open issues, and standing regressions.")
    issues_fixed: int
    total_issues: int
    store_health_score: float = Field(description="The grade so far, from 0 to 1.")
    available_commands: list[str]
    task_name: str

    def to_text(self, catalog: bool | None = None) -> str:
        # Imported here so that a client can read observations without loading every command.
        from fashionsim.audit.commands import TASKS, briefing

        step, steps = self.metadata.get("step", 0), self.metadata.get("max_steps", "?")
        opening = "rules" in self.data
        lines = [
            f"Step {step}/{steps}. Fixed {self.issues_fixed}/{self.total_issues}, "
            f"{self.issues_remaining} remaining, score {self.store_health_score:.2f}."
            + (" The episode is over." if self.done else ""),
            self.message,
        ]
        if checked_flag("catalog", catalog, opening):
            lines += _briefing_lines(self.data if opening else briefing(TASKS[self.task_name]))
        return "\n".join(lines if opening else lines + _data_lines(self.data))

    def text_parts(self, catalog: bool | None = None) -> list[Part]:
        answer = {} if "rules" in self.data else self.data
        bare = self.model_copy(update={"message": "", "data": {} if answer else self.data})
        headline, _, *rules = bare.to_text(catalog).split("\n")
        return [headline, Prose(self.message, share=2), *rules, *_data_parts(answer)]

    def reward_sentences(self) -> list[str]:
        return re.findall(r"Each step costs [^.]*\. ", self.to_text(catalog=True))[:1]

    def action_failed(self) -> bool:
        return self.message.startswith("Failed:")

    def questions(self) -> list[str]:
        broke = ["What should we do when an edit causes a new issue in the catalog?"]
        faults = [f"How should we fix {kind} issues in the catalog?" for kind in self.data.get("counts", ())]
        return broke + faults if self.metadata.get("regressions") else faults
