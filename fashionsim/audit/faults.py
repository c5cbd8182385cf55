"""Loading an audit task, and injecting faults into its clean store to start an episode."""

import functools
import os
import random
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import fashionsim.data
from fashionsim.audit import rules
from fashionsim.audit.clean import ORDER_IDS, clean_store, draw_orders
from fashionsim.audit.commands import TASKS
from fashionsim.audit.exports import load_exports
from fashionsim.audit.records import (
    Collection,
    Order,
    Product,
    Record,
    Slot,
    Store,
    Variant,
    product_with,
    shared_handles,
    with_member,
    with_rules,
)
from fashionsim.audit.repair_checks import RepairChecker
from fashionsim.audit.rules import RULES, Findings, rescan, scan
from fashionsim.audit.text import clip_words, visible_text
from fashionsim.core.environment import TaskInfo
from fashionsim.core.errors import InputError, did_you_mean, quoted
from fashionsim.core.tasks import BUNDLED, Task, engine_task
from fashionsim.core.versions import bare_name
from fashionsim.io.saving import FilePath

_PRICES = ("price", "compare_at_price")
_KEYWORD_STUFFING = " | Best price online, free shipping, top quality, shop the sale today"

BUNDLED_CATALOG = Path(fashionsim.data.__file__).parent / "audit" / "products.csv"
MAX_PRODUCTS = 2_500
"""With more products, paging through the list would take too many of an episode's steps."""

Paths = FilePath | Iterable[FilePath]


class Fault(NamedTuple):
    rule: str
    slot: Slot
    value: Any


class FaultPool:
    """A catalog's clean store and every fault that can be injected into it.

    The faults are the catalog's own gaps and synthetic ones. A pool is built once, and episodes share it.
    """

    def __init__(self, products: Sequence[Product]) -> None:
        self.clean = clean_store(products)
        self.checker = RepairChecker(self.clean)
        self.faults: dict[str, list[Fault]] = {}
        for fault in dict.fromkeys([*_catalog_faults(products, self.clean), *_synthetic_faults(self.clean)]):
            self.faults.setdefault(fault.rule, []).append(fault)

    def capacity(self, categories: Sequence[str]) -> int:
        """Count the issues that any seed can be given: the slots whose faults cannot mask one another."""
        interacting = (*_PRICES, "sku", "images", *(["alt_text"] if "listing" in categories else []))
        faults = (fault for rule in self._rules(categories) for fault in self.faults[rule])
        return len({fault.slot for fault in faults if fault.slot.field not in interacting})

    def sample(self, categories: Sequence[str], count: int, rng: random.Random) -> tuple[Store, Findings]:
        """Sample a store with `count` issues.

        Each category gets one first, then every rule is equally likely.
        """
        store = self.clean._replace(orders=draw_orders(self.clean, rng))
        found: Findings = {}
        left = {rule: list(self.faults[rule]) for rule in self._rules(categories)}
        uncovered = list(categories)
        while len(found) < count:
            category = uncovered.pop() if uncovered else None
            rule = rng.choice([each for each in left if RULES[each].category == category] or list(left))
            while left[rule]:
                fault = left[rule].pop(rng.randrange(len(left[rule])))
                if injected := _with_fault(store, found, fault):
                    store, found = injected
                    break
            if not left[rule]:
                del left[rule]
        return store, found

    def _rules(self, categories: Sequence[str]) -> list[str]:
        return [rule for rule in self.faults if RULES[rule].category in categories]


def _with_fault(store: Store, found: Findings, fault: Fault) -> tuple[Store, Findings] | None:
    """Inject the fault, or return None unless it adds exactly one issue and hides none."""
    slot = fault.slot
    # A second wrong price in one product would leave the right one in doubt.
    mispriced = any(each.record == slot.record and each.field in _PRICES for each in found)
    if slot in found or (mispriced and slot.field in _PRICES):
        return None
    if slot.field == "handle" and any(each.handle == fault.value for each in store.products.values()):
        return None
    old = store.record(slot.record)
    store = store.with_record(inject_fault(old, fault, store))
    after = rescan(found, store, old)
    return (store, after) if after.keys() == {*found, slot} else None


def inject_fault(record: Record, fault: Fault, store: Store) -> Record:
    _, field, part = fault.slot
    if isinstance(record, Product):
        return product_with(record, field, fault.value, part)
    if isinstance(record, Order):
        age = max(record.age_days, rules.MAX_ORDER_AGE + 1)
        return record._replace(financial_status="paid", fulfillment_status=fault.value, age_days=age)
    if field == "member":
        return with_member(record, part, fault.value)
    return with_rules(record, fault.value, store) if field == "rules" else record._replace(members=())


def _has_uniform_price(product: Product) -> bool:
    """Whether its variants share one price, so that an agent can tell what a wrong one should be."""
    return len(product.variants) > 1 and len({variant.price for variant in product.variants}) == 1


def _catalog_faults(products: Sequence[Product], clean: Store) -> Iterator[Fault]:
    for rule, slot, value, _ in scan(Store({each.id: each for each in products}, {}, {})).values():
        product = clean.products[slot.record]
        # A mangled barcode has lost its digits, so no command could honestly repair it.
        if rule == "barcode_exponent" or (slot.field == "price" and not _has_uniform_price(product)):
            continue
        yield Fault(rule, slot, (*value, 0) if slot.field == "stock" and isinstance(value, tuple) else value)


def _synthetic_faults(clean: Store) -> Iterator[Fault]:
    earlier_sku = ""
    for product in clean.products.values():
        yield from _product_faults(product)
        for variant in product.variants:
            yield from _variant_faults(product, variant, earlier_sku)
            earlier_sku = variant.sku
    for collection in clean.collections.values():
        yield from _collection_faults(collection, clean)
    for order_id in ORDER_IDS:
        yield Fault("stuck_order", Slot(order_id, "fulfillment_status"), "unfulfilled")


def _overlong(text: str, limit: int) -> str:
    return text + _KEYWORD_STUFFING * (max(limit - len(text), 0) // len(_KEYWORD_STUFFING) + 1)


def _product_faults(product: Product) -> Iterator[Fault]:
    def fault(rule: str, field: str, value: object, part: str = "") -> Fault:
        return Fault(rule, Slot(product.id, field, part), value)

    yield fault("missing_description", "description", "")
    yield fault(
        "thin_description", "description", f"<p>{clip_words(visible_text(product.description), 30)}</p>"
    )
    yield fault("markup_debris", "description", f'<meta charset="utf-8">{product.description}')
    yield fault("markup_debris", "description", f"{product.description}&lt;br&gt;")
    yield fault("bad_handle", "handle", f"copy-of-{product.handle}")
    yield fault("bad_handle", "handle", f"{product.handle.replace('-', ' ').title()} (1)")
    yield fault("no_tags", "tags", ())
    yield fault("no_image", "images", ())
    yield fault("draft_product", "status", "draft")
    texts = [
        ("seo_title", "", product.seo_title, rules.MAX_SEO_TITLE),
        ("seo_description", "", product.seo_description, rules.MAX_SEO_DESCRIPTION),
        *[("alt_text", image.id, image.alt_text, rules.MAX_ALT_TEXT) for image in product.images],
    ]
    for field, part, text, limit in texts:
        yield fault(f"missing_{field}", field, "", part)
        yield fault(f"long_{field}", field, _overlong(text, limit), part)
    for key in product.metafields:
        yield fault("missing_metafield", "metafield", "", key)


def _variant_faults(product: Product, variant: Variant, earlier_sku: str) -> Iterator[Fault]:
    def fault(rule: str, field: str, value: object) -> Fault:
        return Fault(rule, Slot(product.id, field, variant.id), value)

    yield fault("missing_sku", "sku", "")
    if earlier_sku:
        yield fault("duplicate_sku", "sku", earlier_sku)
    warehouse, shop = variant.stock
    yield fault("negative_stock", "stock", (-1 - warehouse % 7, shop))
    yield fault("negative_stock", "stock", (warehouse, -1 - shop % 3))
    yield fault("compare_at_not_above_price", "compare_at_price", variant.price)
    yield fault("compare_at_not_above_price", "compare_at_price", round(variant.price * 0.8, 2))
    if _has_uniform_price(product):
        yield fault("zero_price", "price", 0.0)
        if variant.cost:
            yield fault("price_below_cost", "price", round(variant.cost * 0.9, 2))
        if rules.usual_price(product) and variant.compare_at_price is None:
            yield fault("price_outlier", "price", round(variant.price * 10, 2))
        if rules.usual_price(product) and not variant.cost:
            yield fault("price_outlier", "price", round(variant.price / 10, 2))


def _collection_faults(collection: Collection, clean: Store) -> Iterator[Fault]:
    criterion = collection.criterion
    if collection.kind == "featured":
        yield Fault("empty_collection", Slot(collection.id, "members"), ())
    elif collection.kind == "smart" and criterion:
        for broken in (
            criterion._replace(condition=f"{criterion.condition} (old)"),
            criterion._replace(relation="not_equals"),
            criterion._replace(column="vendor" if criterion.column == "type" else "type"),
        ):
            yield Fault("broken_collection_rule", Slot(collection.id, "rules"), (broken,))
    else:
        members = set(collection.members)
        for product_id in clean.products:
            rule = "missing_from_collection" if product_id in members else "wrong_collection"
            yield Fault(rule, Slot(collection.id, "member", product_id), product_id not in members)


def task_info(name: str, rules_name: str) -> TaskInfo:
    spec = TASKS[rules_name]
    return TaskInfo(
        name=name,
        environment="audit",
        description=spec.description,
        horizon=spec.steps,
        max_steps=spec.steps,
        policies=("pass", "random", "heuristic"),
    )


def resolve(task: Task, catalog: Paths | None) -> tuple[str, str, tuple[str, ...]]:
    """Return the task's own name, the bundled task whose rules it follows, and the paths of its exports."""
    if isinstance(task, str) and bare_name(task) in TASKS:
        task = engine_task(task)
    if isinstance(task, str) and task in TASKS:
        return task, task, _paths(BUNDLED_CATALOG if catalog is None else catalog)
    if not isinstance(task, str | os.PathLike) or task in BUNDLED or not os.path.exists(task):  # noqa: PTH110
        raise InputError(f"{str(task)!r} is not an audit task or an export{did_you_mean(str(task), TASKS)}")
    if catalog is not None:
        raise InputError(f"{task} is a catalog already: with catalog=, name one of {', '.join(TASKS)}")
    return Path(task).stem, "full_store_audit", _paths(task)


def load_task(task: Task, catalog: Paths | None) -> tuple[TaskInfo, str, FaultPool]:
    name, rules_name, paths = resolve(task, catalog)
    spec, pool = TASKS[rules_name], _pool(paths, tuple(map(_version, paths)))
    if (capacity := pool.capacity(spec.categories)) < spec.issues:
        raise InputError(
            f"{', '.join(paths)}: too few products for {rules_name}, "
            f"with room for {capacity} of its {spec.issues} issues"
        )
    return task_info(name, rules_name), rules_name, pool


def _paths(catalog: Paths) -> tuple[str, ...]:
    listed = list(catalog) if isinstance(catalog, Iterable) and not isinstance(catalog, str) else [catalog]
    paths = tuple(os.fspath(path) for path in listed if isinstance(path, str | os.PathLike))
    if len(paths) != len(listed):
        raise InputError("catalog must be the path of a Shopify export, or a list of such paths")
    return paths


def _version(path: str) -> tuple[int, ...]:
    """Return a cache key that changes with the file. An unreadable file is left for the loader to explain."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return ()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


@functools.lru_cache(maxsize=8)
def _pool(paths: tuple[str, ...], versions: tuple[tuple[int, ...], ...]) -> FaultPool:
    products = load_exports(paths).products
    if len(products) > MAX_PRODUCTS:
        raise InputError(
            f"{', '.join(paths)}: {len(products):,} products is past an episode's limit of {MAX_PRODUCTS:,}; "
            "`fashionsim audit` has no such limit"
        )
    # Commands name a product by its handle.
    if shared := [
        f"{product.file}, row {product.row}, column Handle: {quoted(product.handle)} is already the product"
        f" at {first.file}, row {first.row}"
        for product, first in shared_handles(products)
    ]:
        raise InputError(*shared)
    return FaultPool(products)
