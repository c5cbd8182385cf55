"""Checking a typed action against the catalog and the store, and listing it for the kernels."""

from typing import NamedTuple

from fashionsim.errors import InvalidAction, did_you_mean
from fashionsim.kernels.store.arrays import Inbox, State
from fashionsim.store.models import StoreAction
from fashionsim.store.rows import SELLERS
from fashionsim.store.scenario import Scenario

_MOST_PROBLEMS = 10


class Bundle(NamedTuple):
    orders: list[tuple[int, int, int]]
    """As `REQUEST` records."""
    prices: dict[int, float]
    upgrades: list[int]
    campaigns: dict[int, float]

    def post(self, inbox: Inbox) -> None:
        """Write it into the inbox of a batch of one."""
        inbox.counts[0] = len(self.orders), len(self.prices), len(self.upgrades), 0
        if self.orders:
            inbox.orders[0, : len(self.orders)] = self.orders
        if self.prices:
            inbox.priced[0, : len(self.prices)] = list(self.prices)
            inbox.prices[0, : len(self.prices)] = list(self.prices.values())
        if self.upgrades:
            inbox.upgrades[0, : len(self.upgrades)] = self.upgrades
        inbox.campaign_budget.fill(0.0)
        for topic, budget in self.campaigns.items():
            inbox.campaign_budget[0, topic] = budget


class _Problems(list[str]):
    def add(self, problem: str) -> None:
        self.append(problem)
        # Suggestions are slow, and a page of them helps nobody.
        if len(self) == _MOST_PROBLEMS:
            self.reject()

    def reject(self) -> None:
        raise InvalidAction("; ".join(self))


class BundleChecker:
    def __init__(self, scenario: Scenario) -> None:
        self._skus = {name: sku for sku, name in enumerate(scenario.products)}
        self._carriers = {row.product_name: tuple(row.offers) for row in scenario.market if row.offers}
        self._offers: dict[tuple[str, str], int] = {
            (product, seller): self._skus[product] * len(SELLERS) + SELLERS.index(seller)
            for product, sellers in self._carriers.items()
            for seller in sellers
        }
        self._upgrades = {upgrade.action_id: place for place, upgrade in enumerate(scenario.upgrades)}
        self._topics = {name: number for number, name in enumerate(scenario.topics)}

    def check(self, action: StoreAction, store: State) -> Bundle:
        """Raises `InvalidAction`, naming what is wrong, unless the whole action is legal."""
        problems = _Problems()
        bundle = Bundle(
            self._orders(action, problems),
            self._prices(action, store, problems),
            self._activations(action, store, problems),
            self._campaigns(action, problems),
        )
        if problems:
            problems.reject()
        return bundle

    def _orders(self, action: StoreAction, problems: _Problems) -> list[tuple[int, int, int]]:
        requests: list[tuple[int, int, int]] = []
        earlier: dict[str, int] = {}
        for order in action.orders:
            offer = self._offers.get((order.product, order.seller))
            if offer is None:
                problems.add(self._why_not_offered(order.product, order.seller))
            else:
                rank = earlier[order.product] = earlier.get(order.product, -1) + 1
                requests.append((offer, order.quantity, rank))
        return requests

    def _why_not_offered(self, product: str, seller: str) -> str:
        if product not in self._carriers:
            hint = "" if product in self._skus else did_you_mean(product, self._carriers)
            return f"cannot order {product!r:.80}: the market does not offer it{hint}"
        if seller not in SELLERS:
            hint = did_you_mean(f"Seller {seller}" if len(seller) == 1 else seller, SELLERS)
            return f"unknown seller {seller!r:.80}{hint}: sellers are 'Seller A' to 'Seller D'"
        return f"{seller} does not carry {product!r}: try {' or '.join(self._carriers[product])}"

    def _prices(self, action: StoreAction, store: State, problems: _Problems) -> dict[int, float]:
        prices: dict[int, float] = {}
        for update in action.prices or ():
            sku = self._skus.get(update.product)
            if sku is None or store.price[sku] == 0.0:
                hint = (
                    did_you_mean(update.product, self._skus) if sku is None else " until a delivery arrives"
                )
                problems.add(f"cannot price {update.product!r:.80}: it has no stock row{hint}")
            elif sku in prices:
                problems.add(f"{update.product!r} is priced twice")
            else:
                prices[sku] = update.price
        return prices

    def _activations(self, action: StoreAction, store: State, problems: _Problems) -> list[int]:
        upgrades: list[int] = []
        for action_id in action.action_ids:
            place = self._upgrades.get(action_id)
            if place is None:
                known = ", ".join(map(str, self._upgrades)) or "none"
                shown = action_id if abs(action_id) < 10**30 else "that large"
                problems.add(f"unknown action id {shown}: this store has {known:.200}")
            elif place in upgrades:
                problems.add(f"action id {action_id} is repeated")
            elif store.active[place]:
                problems.add(f"action id {action_id} is already active")
            else:
                upgrades.append(place)
        # As in a batch, so that both forms add the costs up in one order.
        return sorted(upgrades)

    def _campaigns(self, action: StoreAction, problems: _Problems) -> dict[int, float]:
        campaigns: dict[int, float] = {}
        for campaign in action.campaigns:
            topic = self._topics.get(campaign.topic)
            if not self._topics:
                problems.add("cannot run a campaign: this store has no social media")
            elif topic is None:
                problems.add(
                    f"unknown topic {campaign.topic!r:.80}{did_you_mean(campaign.topic, self._topics)}"
                )
            elif topic in campaigns:
                problems.add(f"topic {campaign.topic!r} is repeated")
            else:
                campaigns[topic] = campaign.budget
        return campaigns
