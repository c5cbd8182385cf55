"""The checks across a store's files and settings: problems that stop it from loading, and warnings."""

import math
from collections.abc import Callable, Iterator

from fashionsim.core.errors import did_you_mean, quoted
from fashionsim.core.wording import first_lines, listed
from fashionsim.io.tables import fold
from fashionsim.social_media.google_trends import coverage_problem
from fashionsim.social_media.settings import SocialSettings
from fashionsim.store.scenario import MAX_POSTS, MAX_PRODUCTS, MAX_TOPICS, Scenario, Settings

Where = Callable[[str, int, str], str]
"""Describes a cell's location for a message, given the scenario's part, the row's index and the column."""

_MAX_SUGGESTIONS = 20
"""Each "did you mean" searches the whole catalog, so only this many are made."""
_MAX_WARNINGS_OF_A_KIND = 50
_LARGEST_EXPONENTIAL_DRAW = 40
_WARM_UP_AND_LAG_DAYS = 120
_MARKET_SETTINGS = ("margin_weight", "walk_away_score", "salvage_fraction")


def settings_problems(settings: Settings) -> Iterator[str]:
    """Yield the conflicts among the settings."""
    commit = settings.commit_days
    if settings.lookahead_days < commit:
        yield f"lookahead_days ({settings.lookahead_days}) must be at least commit_days ({commit})"
    if settings.horizon_days % commit:
        yield f"horizon_days ({settings.horizon_days}) must be a multiple of commit_days ({commit})"
    if settings.social is None:
        return
    if settings.rules != "market":
        yield '[social] needs rules = "market"; the keyword social=None turns it off'
    elif settings.reward == "forecast":
        yield 'with [social] the forecast would reveal future demand: use reward = "profit"'
    if settings.social.seasons and settings.social.replay:
        yield "social.seasons and social.replay both set the topics' life cycles: give one of them"
    if settings.social.replay_topics and not settings.social.replay:
        yield "social.replay_topics needs social.replay, the Google Trends export that has those series"


def catalog_problems(scenario: Scenario, where: Where, source: str) -> Iterator[str]:
    """Yield the conflicts among the files, whatever the settings."""
    products = set(scenario.products)
    if not 1 <= len(products) <= MAX_PRODUCTS:
        yield f"{source}: needs 1 to {MAX_PRODUCTS:,} products in its stock and market, not {len(products):,}"
    unknown = [
        (index, order.product_name)
        for index, order in enumerate(scenario.pending_orders)
        if order.product_name and order.product_name not in products
    ]
    for rank, (index, name) in enumerate(unknown):
        hint = did_you_mean(name, scenario.products[:10_000]) if rank < _MAX_SUGGESTIONS else ""
        place = where("pending_orders", index, "product_name")
        yield f"{place}: {quoted(name)} is neither in the market nor in stock{hint}"
    capacity = scenario.store.order_processing_capacity
    for index, upgrade in enumerate(scenario.upgrades):
        capacity += min(0.0, upgrade.order_processing_capacity_delta)
        if capacity < 0:
            place = where("upgrades", index, "order_processing_capacity_delta")
            yield f"{place}: with the other reductions, this would take the capacity below 0"
            break


def rule_problems(scenario: Scenario, where: Where) -> Iterator[str]:
    """Yield the conflicts between files and settings. A NaN is a cell that has been reported already."""
    settings, store = scenario.settings, scenario.store
    if store.day > settings.horizon_days:
        yield f"{where('store', 0, 'day')}: {store.day} is past horizon_days ({settings.horizon_days})"
    worth = (
        store.bank_balance_inr
        + sum(row.quantity_on_hand * row.buying_price_inr for row in scenario.stock)
        + sum(order.quantity * order.buy_price_inr for order in scenario.pending_orders)
    )
    if settings.reward == "profit" and worth <= 0:
        yield (
            f"{where('store', 0, 'bank_balance_inr')}: the profit reward needs a positive opening net worth"
            f" (bank, stock and goods in transit), not {worth:.2f}"
        )
    if settings.rules == "market":
        yield from _market_problems(scenario, where)
    if settings.social:
        yield from _social_problems(scenario, settings.social, where)


def _market_problems(scenario: Scenario, where: Where) -> Iterator[str]:
    ceiling = 100 * scenario.settings.margin_weight
    market = {row.product_name: row.demand_score for row in scenario.market}
    too_high = f"would sell at any price: it must be below 100 x margin_weight, {ceiling:g}"
    for index, offer in enumerate(scenario.market):
        if offer.demand_score >= ceiling:
            yield f"{where('market', index, 'demand_score')}: {offer.demand_score:g} {too_high}"
    for index, row in enumerate(scenario.stock):
        market_score = market.get(row.product_name)
        if market_score is None and row.demand_score >= ceiling:
            yield f"{where('stock', index, 'demand_score')}: {row.demand_score:g} {too_high}"
        elif market_score is not None and abs(market_score - row.demand_score) > 0:
            yield (
                f"{where('stock', index, 'demand_score')}: under the market rules it must equal the market's"
                f" {market_score:.15g}, not {row.demand_score:.15g}"
            )


def _social_problems(scenario: Scenario, social: SocialSettings, where: Where) -> Iterator[str]:
    for index, offer in enumerate(scenario.market):
        if not offer.category:
            yield f"{where('market', index, 'category')}: is blank, but [social] takes its topics from here"
    if not 1 <= len(scenario.topics) <= MAX_TOPICS:
        yield f"[social] needs 1 to {MAX_TOPICS:,} categories in the market, not {len(scenario.topics):,}"
    for topic in social.seasons or ():
        if topic not in scenario.topics:
            hint = did_you_mean(topic, scenario.topics)
            yield f"social.seasons: the market has no category {quoted(topic)}{hint}"
    horizon = scenario.settings.horizon_days
    if scenario.replay and (cause := coverage_problem(scenario.replay, horizon, social.lag_days)):
        yield f"{social.replay}: {cause}"
    footfall = scenario.store.order_processing_capacity + sum(
        max(0.0, upgrade.order_processing_capacity_delta) for upgrade in scenario.upgrades
    )
    viral = _LARGEST_EXPONENTIAL_DRAW * social.viral_size if social.viral_rate else 0.0
    daily = social.base + viral + social.campaign_lift + social.word_of_mouth * footfall
    buzz = daily * min(1 / (1 - social.retention), horizon + _WARM_UP_AND_LAG_DAYS)
    if social.posts_per_day * math.pow(1 + buzz, social.elasticity) > MAX_POSTS:
        yield (
            f"[social] could make more than {MAX_POSTS:g} posts a day:"
            " lower posts_per_day, elasticity, retention, viral_size or word_of_mouth"
        )


def scenario_warnings(scenario: Scenario) -> list[str]:
    """Return a line for each thing that loads but is probably a mistake."""
    found: list[str] = []
    for kind in (_unsellable_stock, _unsellable_arrivals, _unorderable, _similar_topics, _unused_settings):
        found += first_lines(list(kind(scenario)), _MAX_WARNINGS_OF_A_KIND, "more like that")
    return found + list(scenario.replay.warnings if scenario.replay else ())


def _cheapest_offers(scenario: Scenario) -> dict[str, float]:
    return {
        row.product_name: min(price for price, _ in offers.values())
        for row in scenario.market
        if (offers := row.offers)
    }


def _cannot_sell(settings: Settings, demand: float, cost: float, price: float) -> bool:
    margin = 100 * (price - cost) / price
    if settings.rules == "market":
        return demand <= settings.margin_weight * max(margin, -50)
    return demand <= 3 * margin


def _unsellable_stock(scenario: Scenario) -> Iterator[str]:
    costs = _cheapest_offers(scenario) if scenario.settings.rules == "market" else {}
    for row in scenario.stock:
        cost = costs.get(row.product_name, row.buying_price_inr)
        if _cannot_sell(scenario.settings, row.demand_score, cost, row.selling_price_inr):
            yield (
                f"stock.csv: {quoted(row.product_name)} has a score of 0 at its price of"
                f" {row.selling_price_inr:g}, so it will never sell unless the price is lowered"
            )


def _unsellable_arrivals(scenario: Scenario) -> Iterator[str]:
    costs, stocked = _cheapest_offers(scenario), {row.product_name for row in scenario.stock}
    markup = scenario.settings.new_item_markup
    names = [
        row.product_name
        for row in scenario.market
        if (cost := costs.get(row.product_name))
        and row.product_name not in stocked
        and _cannot_sell(scenario.settings, row.demand_score, cost, cost * markup)
    ]
    if names:
        some = listed(names, 5)
        yield f"market_offers.csv: at new_item_markup {markup:g}, {some} would arrive with a score of 0"


def _unorderable(scenario: Scenario) -> Iterator[str]:
    in_market = {row.product_name for row in scenario.market}
    alike = {fold(row.product_name): row.product_name for row in scenario.market}
    for row in scenario.stock:
        if row.product_name not in in_market and (similar := alike.get(fold(row.product_name))):
            yield (
                f"stock.csv: {quoted(row.product_name)} cannot be reordered,"
                f" because the market spells it {quoted(similar)}"
            )
    for offer in scenario.market:
        if not offer.offers:
            yield f"market_offers.csv: no seller offers {quoted(offer.product_name)}"


def _similar_topics(scenario: Scenario) -> Iterator[str]:
    spellings: dict[str, str] = {}
    for topic in scenario.topics:
        if (similar := spellings.setdefault(fold(topic) or topic, topic)) != topic:
            pair = f"{quoted(similar)} and {quoted(topic)}"
            yield f"market_offers.csv: categories {pair} are two separate topics"


def _unused_settings(scenario: Scenario) -> Iterator[str]:
    settings = scenario.settings
    for name in _MARKET_SETTINGS:
        if settings.rules == "classic" and getattr(settings, name) != Settings.model_fields[name].default:
            yield f'scenario.toml: {name} has no effect without rules = "market"'
