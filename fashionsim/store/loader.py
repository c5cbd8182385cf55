"""From a store's folder to a checked `Scenario`. The kernels rely on these checks and repeat none."""

import functools
import hashlib
import math
import os
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from fashionsim.core.errors import InputError, Problems, quoted
from fashionsim.io.files import (
    SETTINGS_FILE,
    is_bundled,
    list_folder,
    only_file,
    read_bytes,
    settings_path,
    table_files,
    task_folder,
)
from fashionsim.io.tables import TableRow, fold, read_table
from fashionsim.io.toml import read_toml, validate
from fashionsim.kernels.store.limits import MAX_PRICE, MAX_QUANTITY, MIN_PRICE
from fashionsim.social_media.google_trends import load_replay
from fashionsim.social_media.settings import Replay, SocialSettings
from fashionsim.store import limits
from fashionsim.store.checks import Where, catalog_problems, rule_problems, settings_problems
from fashionsim.store.engine import ENGINE
from fashionsim.store.limits import MAX_CAPACITY, MAX_DAYS, MAX_FILE_BYTES, MAX_MONEY
from fashionsim.store.scenario import (
    BEHAVIORS,
    SELLERS,
    Behavior,
    MarketRow,
    PendingOrder,
    Row,
    Scenario,
    Seller,
    SellerProfile,
    Settings,
    StockRow,
    StoreFigures,
    Upgrade,
)

TABLES = {
    "store": "store_state",
    "stock": "stock",
    "market": "market_offers",
    "sellers": "seller_profiles",
    "pending_orders": "pending_orders",
    "upgrades": "marketing_actions",
}
"""Each part of a `Scenario`, and the file that it comes from."""
_SELLER_SPELLINGS = {fold(spelling): seller for seller in SELLERS for spelling in (seller, seller[-1])}
_OFFER_COLUMNS = {
    seller: (f"seller_{seller[-1].lower()}_price_inr", f"seller_{seller[-1].lower()}_etd_days")
    for seller in SELLERS
}

AnyRow = TypeVar("AnyRow", bound=Row)


@dataclass
class Tables:
    """What could be read, under `Scenario`'s field names. A file that could not is left out."""

    parts: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    sources: dict[str, Sequence[TableRow]] = field(default_factory=dict)
    """Where each row came from, for the checks that span files."""


def read_tables(folder: Path, problems: Problems) -> Tables:
    entries, tables = list_folder(folder), Tables()
    if not any(table_files(stem, entries) for stem in TABLES.values()):
        names = ", ".join(f"{stem}.csv" for stem in TABLES.values())
        raise InputError(f"{folder}: is not a store, which has {names}; `fashionsim new` makes one to edit")

    def read(part: str, model: type[AnyRow], parse: Callable[[TableRow], AnyRow], most: int) -> list[AnyRow]:
        with problems.collect():
            path = only_file(folder, TABLES[part], entries, TABLES.values())
            columns, size = list(model.model_fields), limits.MAX_FILE_BYTES
            table = read_table(path, columns, max_bytes=size, max_rows=most, problems=problems)
            if part == "store" and len(table.rows) != 1:
                raise InputError(f"{path}: should have one row under its header, not {len(table.rows)}")
            rows = [parse(row) for row in table.rows]
            if part != "store":
                _refuse_repeats(table.rows, columns[0], [getattr(row, columns[0]) for row in rows], part)
            if part == "sellers":
                named = {_SELLER_SPELLINGS.get(fold(row.text("seller_name"))) for row in table.rows}
                problems.add(*(f"{path}: has no row for {name}" for name in SELLERS if name not in named))
                rows.sort(key=lambda row: getattr(row, columns[0]))
            tables.parts[part], tables.sources[part] = tuple(rows), table.rows
            return rows
        return []

    figures = read("store", StoreFigures, _figures, 100)
    opening_day = figures[0].day if figures else 1
    read("stock", StockRow, _stock_row, limits.MAX_PRODUCTS)
    sellers = read("sellers", SellerProfile, _seller_profile, 100)
    default_days = {profile.seller_name: profile.default_etd_days for profile in sellers}
    read("market", MarketRow, lambda row: _market_row(row, default_days), limits.MAX_PRODUCTS)
    read("pending_orders", PendingOrder, lambda row: _order(row, opening_day), limits.MAX_PENDING_ORDERS)
    read("upgrades", Upgrade, _upgrade, limits.MAX_UPGRADES)
    return tables


def _refuse_repeats(rows: list[TableRow], column: str, keys: list[Hashable], part: str) -> None:
    first: dict[Hashable, int] = {}
    for row, key in zip(rows, keys, strict=True):
        if _was_read(row, column, key, part) and first.setdefault(key, row.line) != row.line:
            row.complain(column, f"{quoted(key)} is already on row {first[key]}")


def _was_read(row: TableRow, column: str, key: Hashable, part: str) -> bool:
    """False for the placeholder of a wrong cell, which has had its complaint."""
    if part == "sellers":
        return fold(row.text(column)) in _SELLER_SPELLINGS
    return bool(key) or row.text(column) == "0"


def _product_name(row: TableRow) -> str:
    """With plain single spaces, so that a pasted non-breaking one does not make a second product."""
    return " ".join(row.text("product_name", required=True).split())


def _figures(row: TableRow) -> StoreFigures:
    return StoreFigures(
        day=row.integer("day", 1, MAX_DAYS),
        current_daily_expense_inr=row.number("current_daily_expense_inr", 0, MAX_MONEY),
        bank_balance_inr=row.number("bank_balance_inr", -MAX_MONEY, MAX_MONEY),
        customer_satisfaction=row.number("customer_satisfaction", 0, 100),
        order_processing_capacity=row.number("order_processing_capacity", 0, MAX_CAPACITY),
        cumulative_profit_inr=row.number("cumulative_profit_inr", -MAX_MONEY, MAX_MONEY),
    )


def _stock_row(row: TableRow) -> StockRow:
    name = _product_name(row)
    buying = row.number("buying_price_inr", MIN_PRICE, MAX_PRICE)
    selling = row.number("selling_price_inr", MIN_PRICE, MAX_PRICE)
    demand = row.number("demand_score", 0, limits.MAX_DEMAND_SCORE)
    quantity = row.number("quantity_on_hand", 0, MAX_QUANTITY)
    value, stated = buying * quantity, row.optional_number("stock_value_inr")
    if stated is not None and abs(stated - value) >= max(1, 4 * math.ulp(value)):
        row.complain(
            "stock_value_inr",
            f"should be buying price times quantity, {buying:.15g} x {quantity:.15g} = {value:.2f},"
            f" not {stated:.15g}; or leave it blank",
        )
    return StockRow(
        product_name=name,
        unit=row.text("unit"),
        buying_price_inr=buying,
        selling_price_inr=selling,
        demand_score=demand,
        quantity_on_hand=quantity,
        stock_value_inr=value,
    )


def _market_row(row: TableRow, default_days: dict[Seller, int]) -> MarketRow:
    cells: dict[str, object] = {
        "product_name": _product_name(row),
        "category": row.text("category"),
        "unit": row.text("unit"),
        "demand_score": row.number("demand_score", 0, limits.MAX_DEMAND_SCORE),
    }
    for seller, (price_column, days_column) in _OFFER_COLUMNS.items():
        price = cells[price_column] = row.optional_number(price_column, MIN_PRICE, MAX_PRICE)
        days = row.optional_integer(days_column, 0, MAX_DAYS)
        cells[days_column] = None if price is None else default_days.get(seller, 0) if days is None else days
    return MarketRow.model_validate(cells)


def _seller(row: TableRow) -> Seller:
    name = row.text("seller_name")
    if fold(name) not in _SELLER_SPELLINGS:
        row.complain("seller_name", f"should be Seller A, B, C or D, not {quoted(name)}")
    return _SELLER_SPELLINGS.get(fold(name), SELLERS[0])


def _behavior(row: TableRow, seller: Seller) -> Behavior:
    written = row.text("timeline_behavior")
    for behavior in BEHAVIORS:
        if behavior == fold(written):
            return behavior
    if written:
        row.complain("timeline_behavior", f"should be one of {', '.join(BEHAVIORS)}, not {quoted(written)}")
    return BEHAVIORS[SELLERS.index(seller)]


def _seller_profile(row: TableRow) -> SellerProfile:
    seller = _seller(row)
    return SellerProfile(
        seller_name=seller,
        timeline_behavior=_behavior(row, seller),
        reliability_note=row.text("reliability_note"),
        default_etd_days=row.integer("default_etd_days", 0, MAX_DAYS),
    )


def _order(row: TableRow, opening_day: int) -> PendingOrder:
    quantity = row.number("quantity", 0, MAX_QUANTITY)
    if quantity == 0:
        row.complain("quantity", "must be above 0")
    created = row.optional_integer("created_day", -MAX_DAYS, MAX_DAYS)
    return PendingOrder(
        order_id=row.identifier("order_id", required=True),
        product_name=_product_name(row),
        quantity=quantity,
        seller_name=_seller(row),
        buy_price_inr=row.number("buy_price_inr", MIN_PRICE, MAX_PRICE),
        days_remaining=row.integer("days_remaining", 0, MAX_DAYS),
        status=row.text("status") or "pending",
        created_day=opening_day if created is None else created,
    )


def _upgrade(row: TableRow) -> Upgrade:
    return Upgrade(
        action_id=row.integer("action_id", 0, limits.MAX_ACTION_ID),
        description=row.text("description"),
        customer_satisfaction_delta=row.number("customer_satisfaction_delta", -100, 100),
        cost_inr=row.number("cost_inr", 0, MAX_MONEY),
        recurring_cost_inr=row.number("recurring_cost_inr", 0, MAX_MONEY),
        order_processing_capacity_delta=row.number(
            "order_processing_capacity_delta", -MAX_CAPACITY, MAX_CAPACITY
        ),
    )


_DEFAULT_REWARD = {"classic": "forecast", "market": "profit"}
_DEFAULT_DESCRIPTION = "A store of your own."
_LONGEST_TICK = 3.0
"""Seconds, of any file system's clock."""


class _SettingsFile(Settings):
    description: str = _DEFAULT_DESCRIPTION


def scenario_folder(task: object) -> Path | None:
    """Where a task's files are; None for a scenario in memory."""
    return None if isinstance(task, Scenario) else task_folder(task, ENGINE.bundled, "store")


def load_scenario(task: object = "kirana", /, **keywords: Any) -> Scenario:
    """A bundled store, a folder or a loaded `Scenario`, with keywords overriding its settings.

    `social=` takes None (no social media), a dict (laid over the task's own `[social]` table) or a
    `SocialSettings` (in place of it). Raises `InputError` with every problem found.
    """
    folder = scenario_folder(task)
    if folder is None:
        assert isinstance(task, Scenario)
        return _with_keywords(task, keywords)

    problems = Problems()
    tables = read_tables(folder, problems)
    settings, description = None, _DEFAULT_DESCRIPTION
    with problems.collect():
        path = settings_path(folder, list_folder(folder))
        settings, description = _settle(read_toml(path) if path else {}, keywords, str(path or ""), problems)
    if len(tables.parts) < len(TABLES):
        problems.raise_any()

    def where(part: str, index: int, column: str) -> str:
        return tables.sources[part][index].where(column)

    scenario = Scenario(
        name=Path(os.path.abspath(folder)).name,  # noqa: PTH100 (resolve would follow a link)
        description=description,
        version=ENGINE.bundled.get(folder.name, "v0") if is_bundled(folder) else "v0",
        settings=settings or Settings(),
        **{**tables.parts, "store": tables.parts["store"][0]},
    )
    problems.add(*catalog_problems(scenario, where, str(folder)))
    if settings:
        with problems.collect():
            scenario = scenario.model_copy(update={"replay": _replay(scenario, folder)})
        problems.add(*rule_problems(scenario, where))
    problems.raise_any()
    return scenario


def scenario_stamp(task: object, /, **keywords: Any) -> Hashable:
    """A fingerprint of the content of the files that `load_scenario` would read.

    Content rather than modification times, which miss an edit made within one tick of the clock. It
    never raises for a broken folder: the stamp differs, and loading then says why. Take it before loading.
    """
    try:
        folder = scenario_folder(task)
        if folder is None:
            return None
        entries = list_folder(folder)
    except InputError as error:
        return str(error)
    inside = f"{folder}{os.sep}"
    paths, written = [inside + name for stem in TABLES.values() for name in table_files(stem, entries)], {}
    if SETTINGS_FILE in entries:
        paths.append(inside + entries[SETTINGS_FILE])
        written = _written_in(paths[-1], _digest(paths[-1]))
    social = _merged(written, keywords).get("social")
    if isinstance(social, Mapping) and isinstance(replay := social.get("replay"), str | os.PathLike):
        paths.append(str(_replay_path(replay, folder)))
    return tuple((path, _digest(path)) for path in paths)


def _digest(path: str) -> bytes | None:
    """A file is read again unless it is as it was, and was already too old to change within a tick."""
    try:
        found = os.stat(path)  # noqa: PTH116 (a Path would cost more than all the rest)
        if time.time() - max(found.st_mtime, found.st_ctime) < _LONGEST_TICK:
            return _read_digest(path)
        return _settled_digest(path, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
    except (InputError, OSError, ValueError):
        return None


def _read_digest(path: str, *marks: int) -> bytes:
    return hashlib.sha256(read_bytes(Path(path), MAX_FILE_BYTES)).digest()


_settled_digest = functools.lru_cache(maxsize=256)(_read_digest)


@functools.lru_cache(maxsize=32)
def _written_in(settings_file: str, digest: bytes | None) -> dict[str, Any]:
    with suppress(InputError):
        return read_toml(Path(settings_file))
    return {}


def _merged(written: Mapping[str, Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    values, social = {**written, **keywords}, keywords.get("social")
    if isinstance(social, SocialSettings):
        values["social"] = dict(social)  # checked afresh, since model_copy checks nothing
    elif isinstance(social, Mapping) and isinstance(written.get("social"), Mapping):
        values["social"] = {**written["social"], **social}
    return values


def _settle(
    written: Mapping[str, Any], keywords: Mapping[str, Any], source: str, problems: Problems
) -> tuple[Settings, str]:
    values = _merged(written, keywords)
    values.setdefault("reward", _DEFAULT_REWARD.get(str(values.get("rules")), "forecast"))
    checked = dict(validate(_SettingsFile, values, source, keywords))
    description = checked.pop("description")
    settings = Settings(**checked)
    origin = "settings" if keywords or not source else source
    problems.add(*(f"{origin}: {problem}" for problem in settings_problems(settings)))
    return settings, description


def _replay_path(replay: str | os.PathLike[str], folder: Path | None) -> Path:
    """Beside the store's files if it is there; otherwise a path that exists from the working directory."""
    beside = (folder or Path()) / replay
    return Path(replay) if os.path.exists(replay) and not os.path.exists(beside) else beside  # noqa: PTH110


def _replay(scenario: Scenario, folder: Path | None) -> Replay | None:
    social = scenario.settings.social
    if not (social and social.replay):
        return None
    path = scenario.replay.source if scenario.replay else None
    return load_replay(path or _replay_path(social.replay, folder), scenario.topics, social.replay_topics)


def _with_keywords(scenario: Scenario, keywords: Mapping[str, Any]) -> Scenario:
    problems, before = Problems(), scenario.settings
    written = {**before.model_dump(), "description": scenario.description}
    if before.reward == _DEFAULT_REWARD.get(before.rules) and "rules" in keywords:
        del written["reward"]
    settings, description = _settle(written, keywords, scenario.name, problems)
    if keywords:
        scenario = scenario.model_copy(update={"settings": settings, "description": description})
    (export, pairs), (old_export, old_pairs) = _replay_choice(settings), _replay_choice(before)
    if export != old_export:
        scenario = scenario.model_copy(update={"replay": None})
    if (export, pairs) != (old_export, old_pairs):
        scenario = scenario.model_copy(update={"replay": _replay(scenario, None)})
    where = _where_in_memory(scenario)
    problems.add(*catalog_problems(scenario, where, scenario.name), *rule_problems(scenario, where))
    problems.raise_any()
    return scenario


def _replay_choice(settings: Settings) -> tuple[object, object]:
    return (settings.social.replay, settings.social.replay_topics) if settings.social else (None, None)


def _where_in_memory(scenario: Scenario) -> Where:
    def where(part: str, index: int, column: str) -> str:
        place = f"{scenario.name}, {TABLES[part]}"
        if part != "store":
            _, key = next(iter(getattr(scenario, part)[index]))
            place += f", {quoted(key)}"
        return f"{place}, column {column}"

    return where
