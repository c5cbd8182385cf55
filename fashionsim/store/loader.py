"""Loads a store's folder into a checked `Scenario`. The kernels rely on these checks and repeat none."""

import functools
import math
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from fashionsim.core.errors import InputError, Problems, quoted
from fashionsim.core.loading import file_stamp, files_stamp, read_settings
from fashionsim.core.validation import validate
from fashionsim.io.files import (
    SETTINGS_FILE,
    is_bundled,
    list_folder,
    only_file,
    table_files,
    task_folder,
)
from fashionsim.io.tables import TableRow, fold, read_table
from fashionsim.io.toml import read_toml
from fashionsim.io.transactions import read_folder
from fashionsim.kernels.store.limits import MAX_PRICE, MAX_QUANTITY, MIN_PRICE
from fashionsim.social_media.google_trends import load_replay
from fashionsim.social_media.settings import Replay, SocialSettings
from fashionsim.store.checks import Where, catalog_problems, rule_problems, settings_problems
from fashionsim.store.engine import ENGINE
from fashionsim.store.scenario import (
    BEHAVIORS,
    MAX_ACTION_ID,
    MAX_CAPACITY,
    MAX_DAYS,
    MAX_DEMAND_SCORE,
    MAX_FILE_BYTES,
    MAX_MONEY,
    MAX_PENDING_ORDERS,
    MAX_PRODUCTS,
    MAX_UPGRADES,
    OFFER_COLUMNS,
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
"""The file name, without its suffix, for each part of a `Scenario`."""
_SELLER_SPELLINGS = {fold(spelling): seller for seller in SELLERS for spelling in (seller, seller[-1])}

RowT = TypeVar("RowT", bound=Row)


_DEFAULT_REWARD = {"classic": "forecast", "market": "profit"}
_DEFAULT_DESCRIPTION = "A store of your own."


class _SettingsFile(Settings):
    description: str = _DEFAULT_DESCRIPTION


def scenario_folder(task: object) -> Path | None:
    """Return the folder of a task's files, or None for a scenario in memory."""
    return None if isinstance(task, Scenario) else task_folder(task, ENGINE.bundled, "store")


def load_scenario(task: object = "kirana", /, **keywords: object) -> Scenario:
    """Load a bundled store, a folder or a `Scenario`, with keywords overriding its settings.

    `social=` takes None (no social media), a dict (merged into the task's own `[social]` table) or a
    `SocialSettings` (in place of it). Raises `InputError` with every problem found.
    """
    folder = scenario_folder(task)
    if folder is None:
        assert isinstance(task, Scenario)
        return _with_keywords(task, keywords)
    return read_folder(folder, lambda: _load_folder(folder, keywords))


def _load_folder(folder: Path, keywords: Mapping[str, object]) -> Scenario:
    problems = Problems()
    tables = _read_tables(folder, problems)
    settings, description = None, _DEFAULT_DESCRIPTION
    with problems.collect():
        written, source = read_settings(folder)
        settings, description = _resolve_settings(written, keywords, source, problems)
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


def scenario_stamp(task: object, /, **keywords: object) -> Hashable:
    """Return a fingerprint of the files that `load_scenario` would read. Take it before loading.

    It never raises for a broken folder: the stamp differs, and loading then says why.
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
        written = _cached_settings(paths[-1], file_stamp(paths[-1], MAX_FILE_BYTES))
    social = _merged(written, keywords).get("social")
    if isinstance(social, Mapping) and isinstance(replay := social.get("replay"), str | os.PathLike):
        paths.append(str(_replay_path(replay, folder)))
    return files_stamp(paths, MAX_FILE_BYTES)


@functools.lru_cache(maxsize=32)
def _cached_settings(settings_file: str, stamp: Hashable) -> dict[str, Any]:
    """Parse a settings file once for each `stamp`. A broken file gives no settings."""
    with suppress(InputError):
        return read_toml(Path(settings_file))
    return {}


def _merged(written: Mapping[str, Any], keywords: Mapping[str, object]) -> dict[str, Any]:
    values, social = {**written, **keywords}, keywords.get("social")
    if isinstance(social, SocialSettings):
        values["social"] = dict(social)  # checked afresh, since model_copy checks nothing
    elif isinstance(social, Mapping) and isinstance(written.get("social"), Mapping):
        values["social"] = {**written["social"], **social}
    return values


def _resolve_settings(
    written: Mapping[str, Any], keywords: Mapping[str, object], source: str, problems: Problems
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
    """Look for the Google Trends export beside the store's files first, and then in the working directory."""
    beside = (folder or Path()) / replay
    return Path(replay) if os.path.exists(replay) and not os.path.exists(beside) else beside  # noqa: PTH110


def _replay(scenario: Scenario, folder: Path | None) -> Replay | None:
    social = scenario.settings.social
    if not (social and social.replay):
        return None
    path = scenario.replay.source if scenario.replay else None
    return load_replay(path or _replay_path(social.replay, folder), scenario.topics, social.replay_topics)


def _with_keywords(scenario: Scenario, keywords: Mapping[str, object]) -> Scenario:
    """Apply keywords to a scenario in memory, and check it again."""
    problems, before = Problems(), scenario.settings
    written = {**before.model_dump(), "description": scenario.description}
    if before.reward == _DEFAULT_REWARD.get(before.rules) and "rules" in keywords:
        del written["reward"]
    settings, description = _resolve_settings(written, keywords, scenario.name, problems)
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


@dataclass
class _Tables:
    """The tables that could be read, under `Scenario`'s field names."""

    parts: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    sources: dict[str, Sequence[TableRow]] = field(default_factory=dict)
    """Where each row came from, for the checks that span files."""


def _read_tables(folder: Path, problems: Problems) -> _Tables:
    """Read the six tables and check each on its own, adding what is wrong to `problems`."""
    entries, tables = list_folder(folder), _Tables()
    if not any(table_files(stem, entries) for stem in TABLES.values()):
        names = ", ".join(f"{stem}.csv" for stem in TABLES.values())
        raise InputError(f"{folder}: is not a store, which has {names}; `fashionsim new` makes one to edit")

    def read(part: str, model: type[RowT], parse: Callable[[TableRow], RowT], max_rows: int) -> list[RowT]:
        with problems.collect():
            path = only_file(folder, TABLES[part], entries, TABLES.values())
            columns, size = list(model.model_fields), MAX_FILE_BYTES
            table = read_table(path, columns, max_bytes=size, max_rows=max_rows, problems=problems)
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
    read("stock", StockRow, _stock_row, MAX_PRODUCTS)
    sellers = read("sellers", SellerProfile, _seller_profile, 100)
    default_days = {profile.seller_name: profile.default_etd_days for profile in sellers}
    read("market", MarketRow, lambda row: _market_row(row, default_days), MAX_PRODUCTS)
    read("pending_orders", PendingOrder, lambda row: _order(row, opening_day), MAX_PENDING_ORDERS)
    read("upgrades", Upgrade, _upgrade, MAX_UPGRADES)
    return tables


def _refuse_repeats(rows: list[TableRow], column: str, keys: list[Hashable], part: str) -> None:
    first: dict[Hashable, int] = {}
    for row, key in zip(rows, keys, strict=True):
        if _is_valid_key(row, column, key, part) and first.setdefault(key, row.line) != row.line:
            row.complain(column, f"{quoted(key)} is already on row {first[key]}")


def _is_valid_key(row: TableRow, column: str, key: Hashable, part: str) -> bool:
    """Return False for the placeholder of a bad cell, which has been reported already."""
    if part == "sellers":
        return fold(row.text(column)) in _SELLER_SPELLINGS
    return bool(key) or row.text(column) == "0"


def _product_name(row: TableRow) -> str:
    """Normalise the name's whitespace, so that a pasted non-breaking space does not make a second product."""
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
    demand = row.number("demand_score", 0, MAX_DEMAND_SCORE)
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
        "demand_score": row.number("demand_score", 0, MAX_DEMAND_SCORE),
    }
    for seller, (price_column, days_column) in OFFER_COLUMNS.items():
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
        action_id=row.integer("action_id", 0, MAX_ACTION_ID),
        description=row.text("description"),
        customer_satisfaction_delta=row.number("customer_satisfaction_delta", -100, 100),
        cost_inr=row.number("cost_inr", 0, MAX_MONEY),
        recurring_cost_inr=row.number("recurring_cost_inr", 0, MAX_MONEY),
        order_processing_capacity_delta=row.number(
            "order_processing_capacity_delta", -MAX_CAPACITY, MAX_CAPACITY
        ),
    )
