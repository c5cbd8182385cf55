"""The audit's tasks and commands by name, and the schemas, briefing and hints that the agent is given."""

import functools
from collections import Counter
from collections.abc import Mapping
from typing import Literal, NamedTuple

from pydantic import ValidationError
from pydantic.alias_generators import to_snake
from pydantic.json_schema import JsonSchemaValue

from fashionsim.audit import edits, queries, rules
from fashionsim.audit.command_base import Answer, Command, CommandError
from fashionsim.audit.merchant.rules import SHOP_RULES
from fashionsim.audit.records import Product, Store
from fashionsim.audit.repair_checks import STANDARDS
from fashionsim.audit.rules import CATEGORIES, RULES, Finding, Findings
from fashionsim.audit.text import quote_value
from fashionsim.core.errors import did_you_mean
from fashionsim.core.validation import explain

_ALL: tuple[type[Command], ...] = (
    queries.QueryProducts,
    queries.QueryProduct,
    queries.QueryCollections,
    queries.QueryCollection,
    queries.QueryInventory,
    queries.QueryOrders,
    queries.QueryStoreHealth,
    edits.UpdateProduct,
    edits.UpdateVariant,
    edits.UpdateProductSeo,
    edits.UpdateImageAltText,
    edits.AddProductImage,
    edits.UpdateCollection,
    edits.AddProductToCollection,
    edits.RemoveProductFromCollection,
    edits.AdjustInventory,
    edits.UpdateMetafield,
    edits.PublishProduct,
    edits.UpdateOrder,
)
COMMANDS = {to_snake(command.__name__): command for command in _ALL}


Commands = Mapping[str, type[Command]]

# For each field of the task with command hints: the command, and the parameters left to the agent.
_REPAIRS = {
    "description": ("update_product", ["description"]),
    "handle": ("update_product", ["handle"]),
    "tags": ("update_product", ["tags"]),
    "images": ("add_product_image", ["url", "alt_text"]),
    "status": ("publish_product", []),
    "price": ("update_variant", ["price"]),
    "compare_at_price": ("update_variant", ["compare_at_price"]),
    "sku": ("update_variant", ["sku"]),
    "stock": ("adjust_inventory", ["quantity"]),
}
_PARTS = {"alt_text": "image_id", "metafield": "key"}
_CATEGORY = {name: rule.category for name, rule in (SHOP_RULES | RULES).items()}


def parse_command(name: str, params: Mapping[str, object], commands: Commands = COMMANDS) -> Command:
    if name not in commands:
        raise CommandError(f"there is no command {quote_value(name)}{did_you_mean(name, commands)}")
    try:
        return commands[name].model_validate(params)
    except ValidationError as error:
        cause = explain(error, whole="action", verbatim=True)  # Stored transcripts record this wording.
        raise CommandError(f"{cause}. Use {signature(name, commands)}") from None


def params_schema(name: str, commands: Commands = COMMANDS) -> JsonSchemaValue:
    """Return a self-contained JSON Schema with one plain type for each parameter, as forms and tools need."""
    schema = commands[name].model_json_schema()
    return _simplified(schema, schema.pop("$defs", {}))


def _simplified(schema: JsonSchemaValue, definitions: JsonSchemaValue) -> JsonSchemaValue:
    """Inline a schema's references, and drop its titles, defaults and null alternatives."""
    plain = {key: value for key, value in schema.items() if key not in ("anyOf", "$ref", "title", "default")}
    if "anyOf" in schema:  # An optional parameter is simply left out.
        return _simplified(schema["anyOf"][0], definitions) | plain
    if "$ref" in schema:
        return _simplified(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "items" in plain:
        plain["items"] = _simplified(plain["items"], definitions)
    if "properties" in plain:
        plain["properties"] = {
            key: _simplified(each, definitions) for key, each in plain["properties"].items()
        }
    return plain


def signature(name: str, commands: Commands = COMMANDS) -> str:
    """Describe a command in one line, such as `query_product(product_id)`. `?` marks what is optional."""
    return _signature(name, commands[name])


@functools.cache
def _signature(name: str, command: type[Command]) -> str:
    return f"{name}({_fields(params_schema(name, {name: command}))})"


def _fields(schema: JsonSchemaValue) -> str:
    return ", ".join(
        f"{key}{'' if key in schema.get('required', ()) else '?'}{f': {kind}' * (kind != 'string')}"
        for key, kind in ((key, _type_name(each)) for key, each in schema["properties"].items())
    )


def _type_name(schema: JsonSchemaValue) -> str:
    if "items" in schema:
        return f"[{_type_name(schema['items'])}]"
    if "properties" in schema:
        return f"{{{_fields(schema)}}}"
    return "|".join(schema.get("enum", [schema["type"]]))


class AuditTask(NamedTuple):
    """The size of an audit task, and how much `query_store_health` reveals in it."""

    description: str
    categories: tuple[str, ...]
    issues: int
    steps: int
    hints: Literal["commands", "descriptions", "counts"]


TASKS = {
    "product_listing_qa": AuditTask(
        "Repair 8 listing, pricing and inventory faults in a Shopify store, told the command for each.",
        ("listing", "pricing", "inventory"),
        issues=8,
        steps=25,
        hints="commands",
    ),
    "seo_collection_optimization": AuditTask(
        "Repair 12 SEO and collection faults in a Shopify store, told what each one is.",
        ("seo", "collections"),
        issues=12,
        steps=35,
        hints="descriptions",
    ),
    "full_store_audit": AuditTask(
        "Find and repair 20 faults of every kind in a Shopify store, told only their counts.",
        CATEGORIES,
        issues=20,
        steps=50,
        hints="counts",
    ),
}


def briefing(task: AuditTask, commands: Commands = COMMANDS) -> dict[str, object]:
    """Return the rules, thresholds and commands that the first observation publishes."""
    return {
        "categories": list(task.categories),
        "rules": {
            name: rule.meaning
            for name, rule in RULES.items()
            if rule.category in task.categories and name != "barcode_exponent"
        },
        "thresholds": {
            "min_description_chars": rules.MIN_DESCRIPTION,
            "max_seo_title_chars": rules.MAX_SEO_TITLE,
            "max_seo_description_chars": rules.MAX_SEO_DESCRIPTION,
            "max_alt_text_chars": rules.MAX_ALT_TEXT,
            "price_ratio": rules.PRICE_RATIO,
            "max_order_age_days": rules.MAX_ORDER_AGE,
        },
        "required_metafields": dict(rules.REQUIRED_METAFIELDS),
        "standards": list(STANDARDS),
        "commands": {signature(name, commands): command.__doc__ for name, command in commands.items()},
    }


def health(task: AuditTask, store: Store, found: Findings) -> Answer:
    """Answer `query_store_health`: the counts of open issues and, if the task allows, a hint for each."""
    counts = Counter(_CATEGORY[finding.rule] for finding in found.values())
    data: dict[str, object] = {"counts": {name: counts[name] for name in CATEGORIES if name in counts}}
    if task.hints != "counts":
        ordered = sorted(found.values(), key=lambda finding: (finding.rule, finding.slot))
        data["issues"] = [hint_for(finding, store, task.hints == "commands") for finding in ordered]
    return f"Issues remaining: {len(found)}.", data


def hint_for(finding: Finding, store: Store, with_command: bool) -> dict[str, object]:
    record_id, field, part = finding.slot
    record = store.record(record_id)
    hint: dict[str, object] = {"rule": finding.rule, "category": _CATEGORY[finding.rule]}
    if isinstance(record, Product):
        ids = {"product_id": record.handle} | ({_PARTS.get(field, "variant_id"): part} if part else {})
        hint["description"] = f"{record.title}: {finding.message}"
    elif record_id in store.collections:
        ids = {"collection_id": record_id} | ({"product_id": store.products[part].handle} if part else {})
        hint["description"] = f"{store.collections[record_id].title}: {finding.message}"
    else:
        ids, hint["description"] = {"order_id": record_id}, finding.message
    if not with_command or field not in _REPAIRS:
        return hint | ids
    if field == "stock" and isinstance(finding.value, tuple):
        ids["location_id"] = store.locations[finding.value.index(min(finding.value))]
    command, blanks = _REPAIRS[field]
    return hint | {"command": command, "params": ids, "fill_in": list(blanks)}
