"""The store in plain Python: dicts, lists and deep copies, written from the rules alone.

    store = Store(scenario.model_dump(), seed=0)
    observation = store.step({"orders": [{"product": "Rice", "seller": "Seller B", "quantity": 5}]})

It shares no code with the package. The tests hold the kernels to it and the benchmarks race it, so it is
neither tuned nor slowed.
"""

import copy
import math

from tests.reference import luck
from tests.reference.trends import Trends

ETA, DRIFT = 1, 7
ETA_WEIGHTS = {
    "overcommits": {0: 2, 1: 4, 2: 5},
    "strict": {0: 11},
    "undercommits": {-2: 5, -1: 4, 0: 2},
    "variable": {-1: 2, 0: 4, 1: 3, 2: 2},
}
SELLERS = {"Seller A": "seller_a", "Seller B": "seller_b", "Seller C": "seller_c", "Seller D": "seller_d"}


class Rejected(ValueError):
    """The bundle breaks a rule, and nothing has changed."""


class Store:
    def __init__(self, scenario, seed, episode=0):
        self.scenario = scenario
        self.settings = scenario["settings"]
        self.classic = self.settings["rules"] == "classic"
        forecasts = self.settings["reward"] == "forecast"
        self.reward_days = self.settings["lookahead_days" if forecasts else "commit_days"]
        self.market = {row["product_name"]: row for row in scenario["market"]}
        self.opening_stock = {row["product_name"]: row for row in scenario["stock"]}
        self.products = list(self.market | self.opening_stock)
        self.behavior = {row["seller_name"]: row["timeline_behavior"] for row in scenario["sellers"]}
        self.upgrades = {row["action_id"]: row for row in scenario["upgrades"]}

        self.key = luck.episode_key(seed, episode)
        self.trends = Trends(scenario, self.key) if self.settings["social"] else None
        self.state = {
            **scenario["store"],
            "stock": copy.deepcopy(self.opening_stock),
            "pending": copy.deepcopy(list(scenario["pending_orders"])),
            "active": [],
        }
        self.levels = self.draw_levels()
        self.opening_worth = net_worth(self.state)
        self.done_reason = None
        self.totals = dict.fromkeys(("return", "steps", "profit", "revenue", "units_sold", "bankrupt"), 0)
        self.observation = self.observe(None, {})

    def step(self, bundle):
        orders, prices = bundle.get("orders") or [], bundle.get("prices") or []
        action_ids, campaigns = bundle.get("action_ids") or [], bundle.get("campaigns") or []
        if self.done_reason:
            raise Rejected("the episode is over")
        self.check_orders(orders)
        self.check_prices(prices)
        self.check_upgrades(action_ids)
        self.check_campaigns(campaigns)

        start = self.state
        decided = copy.deepcopy(start)
        self.place_orders(decided, orders)
        for update in prices:
            decided["stock"][update["product"]]["selling_price_inr"] = update["price"]
        for action_id in action_ids:
            self.activate(decided, self.upgrades[action_id])
        budgets = {campaign["topic"]: campaign["budget"] for campaign in campaigns}
        pay(decided, sum(budgets.values()))
        if self.classic:
            before, after = sum(self.scores(start).values()), sum(self.scores(decided).values())
            if after > 0:
                decided["customer_satisfaction"] *= 1 + (after - before) / after
        decided["customer_satisfaction"] = min(100, max(1, decided["customer_satisfaction"]))

        self.state, committed = self.branch(decided, self.settings["commit_days"], budgets)
        kept = math.exp(-self.settings["commit_days"] / self.settings["drift_days"])
        for name, shock in self.draw_levels().items():
            self.levels[name] = kept * self.levels[name] + math.sqrt(1 - kept**2) * shock
        charge = self.close_if_over()
        profit = net_worth(self.state) - net_worth(start) - charge

        if self.settings["reward"] == "forecast":
            future, forecast = self.branch(decided, self.reward_days, budgets)
            opening, closing, recurring = capital(start), capital(future), forecast["recurring"]
            difference = closing - opening - recurring
            normalized = difference / opening if opening > 0 else 0.0
            reward = 0.5 + normalized
        else:
            forecast = None
            opening, closing, recurring = net_worth(start), net_worth(self.state), committed["recurring"]
            difference = profit
            reward = normalized = profit / self.opening_worth

        self.totals["return"] += reward
        self.totals["steps"] += 1
        self.totals["profit"] += profit
        self.totals["revenue"] += committed["revenue"]
        self.totals["units_sold"] += sum(committed["sold"].values())
        self.totals["bankrupt"] = int(self.done_reason == "bankrupt")
        metadata = {
            "reward_breakdown": {
                "starting_capital_inr": round(opening, 2),
                "ending_capital_inr": round(closing, 2),
                "difference_inr": round(difference, 2),
                "recurring_costs_paid_inr": round(recurring, 2),
                "normalized_difference": round(normalized, 6),
                "commit_window_days": self.settings["commit_days"],
                "reward_horizon_days": self.reward_days,
            },
            "commit_metrics": metrics(committed),
            "reward_metrics": forecast and metrics(forecast),
            "units_sold": {
                name: committed["sold"].get(name, 0.0)
                for name in self.products
                if name in self.state["stock"] or committed["sold"].get(name, 0.0) > 0
            },
        }
        self.observation = self.observe(reward, metadata)
        return self.observation

    # What a bundle may hold

    def check_orders(self, orders):
        for order in orders:
            if type(order["quantity"]) is not int or not 0 < order["quantity"] <= 1e9:
                raise Rejected(f"bad quantity {order['quantity']}")
            if order["seller"] not in self.offers(order["product"]):
                raise Rejected(f"{order['seller']} does not offer {order['product']}")

    def check_prices(self, prices):
        for update in prices:
            if update["product"] not in self.state["stock"]:
                raise Rejected(f"{update['product']} has no stock row")
            if not 1e-9 <= update["price"] <= 1e9:
                raise Rejected(f"bad price {update['price']}")
        if len({update["product"] for update in prices}) < len(prices):
            raise Rejected("a product is priced twice")

    def check_upgrades(self, action_ids):
        for action_id in action_ids:
            if action_id not in self.upgrades or action_id in self.state["active"]:
                raise Rejected(f"action {action_id} is unknown or active")
        if len(set(action_ids)) < len(action_ids):
            raise Rejected("an action is repeated")

    def check_campaigns(self, campaigns):
        for campaign in campaigns:
            if not self.trends or campaign["topic"] not in self.trends.topics:
                raise Rejected(f"{campaign['topic']} is not a topic")
            if not 0 < campaign["budget"] <= 1e12:
                raise Rejected(f"bad budget {campaign['budget']}")
        if len({campaign["topic"] for campaign in campaigns}) < len(campaigns):
            raise Rejected("a topic is repeated")

    # Decisions

    def offers(self, product):
        """Price and quoted days, by seller."""
        row = self.market.get(product, {})
        return {
            seller: (row[f"{column}_price_inr"], row[f"{column}_etd_days"])
            for seller, column in SELLERS.items()
            if row.get(f"{column}_price_inr") is not None
        }

    def draw_levels(self):
        """A standard normal draw for each seller's price, and then for each one's delay, if sellers drift."""
        if not (self.settings["price_drift"] or self.settings["delay_drift"]):
            return {}
        draws = luck.stream(self.key, DRIFT, self.state["day"])
        names = [(kind, seller) for kind in ("price", "delay") for seller in SELLERS]
        return {name: luck.normal(draws, item) for item, name in enumerate(names)}

    def quote(self, seller):
        """Today's factor on the seller's prices, and the days that it adds to a delivery."""
        if not self.levels:
            return 1, 0
        late = self.settings["delay_drift"] * self.levels["delay", seller]
        return math.exp(self.settings["price_drift"] * self.levels["price", seller]), max(0, int(late + 0.5))

    def todays_market(self):
        if not self.levels:
            return list(self.scenario["market"])
        rows = copy.deepcopy(list(self.scenario["market"]))
        for row in rows:
            for seller in self.offers(row["product_name"]):
                factor, late = self.quote(seller)
                row[f"{SELLERS[seller]}_price_inr"] *= factor
                row[f"{SELLERS[seller]}_etd_days"] += late
        return rows

    def place_orders(self, state, orders):
        draws = luck.stream(self.key, ETA, state["day"])
        earlier = {}
        for number, order in enumerate(orders):
            product, seller = order["product"], order["seller"]
            price, quoted = self.offers(product)[seller]
            factor, late = self.quote(seller)
            price *= factor
            rank = earlier.get(product, 0)
            earlier[product] = rank + 1
            weights = ETA_WEIGHTS[self.behavior[seller]]
            offsets = [offset for offset, weight in weights.items() for _ in range(weight)]
            offset = offsets[int(11 * luck.uniform(draws, self.products.index(product) + rank * 2**32))]
            state["bank_balance_inr"] -= price * order["quantity"]
            state["pending"].append(
                {
                    "order_id": f"{state['day']}-{number}",
                    "product_name": product,
                    "quantity": order["quantity"],
                    "seller_name": seller,
                    "buy_price_inr": price,
                    "days_remaining": max(1, quoted + offset) + late,
                    "status": "pending",
                    "created_day": state["day"],
                }
            )

    def activate(self, state, upgrade):
        state["active"].append(upgrade["action_id"])
        pay(state, upgrade["cost_inr"])
        state["order_processing_capacity"] += upgrade["order_processing_capacity_delta"]
        state["customer_satisfaction"] += upgrade["customer_satisfaction_delta"]

    # Trading

    def branch(self, decided, days, budgets):
        """A copy of the state after so many days, and what happened in them."""
        state = copy.deepcopy(decided)
        ledger = {"revenue": 0.0, "cost": 0.0, "expenses": 0.0, "recurring": 0.0, "arrivals": 0, "sold": {}}
        for day in range(days):
            self.trade_a_day(state, ledger, budgets if day == 0 else {})
        return state, ledger

    def trade_a_day(self, state, ledger, budgets):
        if self.trends:
            self.trends.post(state["day"])

        recurring = self.recurring_cost(state)
        pay(state, recurring)
        sold = self.sell(state, ledger)
        pay(state, state["current_daily_expense_inr"])
        ledger["recurring"] += recurring
        ledger["expenses"] += recurring + state["current_daily_expense_inr"]

        for order in state["pending"]:
            order["days_remaining"] -= 1
            if order["days_remaining"] <= 0:
                self.receive(state, order)
                ledger["arrivals"] += 1
        state["pending"] = [order for order in state["pending"] if order["days_remaining"] > 0]

        if not self.classic:
            on_order = {order["product_name"] for order in state["pending"]}
            for name, row in list(state["stock"].items()):
                if row["quantity_on_hand"] == 0 and name not in on_order:
                    del state["stock"][name]

        if self.trends:
            by_topic = {}
            for name, units in sold.items():
                if name in self.market:
                    topic = self.market[name]["category"]
                    by_topic[topic] = by_topic.get(topic, 0.0) + units
            self.trends.spread(state["day"], budgets, by_topic)
        state["day"] += 1

    def recurring_cost(self, state):
        return sum(self.upgrades[action_id]["recurring_cost_inr"] for action_id in state["active"])

    def scores(self, state):
        return {
            name: self.score(row, state["day"])
            for name, row in state["stock"].items()
            if row["quantity_on_hand"] > 0
        }

    def score(self, row, day):
        name, price = row["product_name"], row["selling_price_inr"]
        if self.classic:
            margin = 100 * (price - row["buying_price_inr"]) / price
            return max(0, row["demand_score"] - 3 * margin)
        asked = [offer for offer, _ in self.offers(name).values()]
        cheapest = min(asked) if asked else self.opening_stock[name]["buying_price_inr"]
        margin = max(-50, 100 * (price - cheapest) / price)
        attention = 1
        if self.trends and name in self.market:
            attention = self.trends.attention(self.market[name]["category"], day)
        return attention * max(0, row["demand_score"] - self.settings["margin_weight"] * margin)

    def sell(self, state, ledger):
        scores = self.scores(state)
        total = sum(scores.values())
        if total == 0:
            return {}
        if not self.classic:
            total += self.settings["walk_away_score"]
        footfall = max(0, state["order_processing_capacity"] * state["customer_satisfaction"] / 100)
        sold = {}
        for name, score in scores.items():
            row = state["stock"][name]
            units = min(row["quantity_on_hand"], footfall * score / total)
            if row["quantity_on_hand"] - units < 1e-9:
                units = row["quantity_on_hand"]
            revenue, cost = units * row["selling_price_inr"], units * row["buying_price_inr"]
            row["quantity_on_hand"] -= units
            state["bank_balance_inr"] += revenue
            state["cumulative_profit_inr"] += revenue - cost
            ledger["revenue"] += revenue
            ledger["cost"] += cost
            ledger["sold"][name] = ledger["sold"].get(name, 0.0) + units
            sold[name] = units
        return sold

    def receive(self, state, order):
        name, units, price = order["product_name"], order["quantity"], order["buy_price_inr"]
        if name in state["stock"]:
            row = state["stock"][name]
            row["quantity_on_hand"] += units
            # The weighted mean, in a form that rounding cannot move when the two prices are equal.
            row["buying_price_inr"] += (price - row["buying_price_inr"]) * units / row["quantity_on_hand"]
        else:
            marked_up = math.ceil(price * self.settings["new_item_markup"] - 1e-9)
            state["stock"][name] = {
                "product_name": name,
                "unit": self.opening_stock.get(name, self.market[name])["unit"],
                "buying_price_inr": price,
                "selling_price_inr": max(price + 1, marked_up),
                "demand_score": self.market[name]["demand_score"],
                "quantity_on_hand": units,
            }

    def close_if_over(self):
        """End the episode if it is time, and return what bankruptcy is charged."""
        state, charge = self.state, 0.0
        if state["bank_balance_inr"] < 0:
            self.done_reason = "bankrupt"
            days_left = max(0, self.settings["horizon_days"] - state["day"] + 1)
            charge = days_left * (state["current_daily_expense_inr"] + self.recurring_cost(state))
        elif state["day"] > self.settings["horizon_days"]:
            self.done_reason = "horizon"
        if self.done_reason and not self.classic:
            worth = net_worth(state)
            for row in state["stock"].values():
                row["buying_price_inr"] *= self.settings["salvage_fraction"]
            for order in state["pending"]:
                order["buy_price_inr"] *= self.settings["salvage_fraction"]
            state["cumulative_profit_inr"] -= worth - net_worth(state)
        return charge

    def observe(self, reward, metadata):
        state = self.state
        rows = [state["stock"][name] for name in self.products if name in state["stock"]]
        return {
            "store": {
                **{column: state[column] for column in self.scenario["store"]},
                "active_action_ids": sorted(state["active"]),
                "active_recurring_cost_inr": self.recurring_cost(state),
                "episode_horizon_days": self.settings["horizon_days"],
                "commit_window_days": self.settings["commit_days"],
                "reward_horizon_days": self.reward_days,
            },
            "stock": [
                {**row, "stock_value_inr": row["quantity_on_hand"] * row["buying_price_inr"]} for row in rows
            ],
            "pending_orders": [dict(order) for order in state["pending"]],
            "market": self.todays_market(),
            "seller_profiles": list(self.scenario["sellers"]),
            "marketing_actions": [
                {**row, "active": action_id in state["active"]} for action_id, row in self.upgrades.items()
            ],
            "social": self.trends.feed(state["day"]) if self.trends else None,
            "reward": reward,
            "done": self.done_reason is not None,
            "metadata": {"step": self.totals["steps"], **metadata, "done_reason": self.done_reason},
        }


def pay(state, amount):
    state["bank_balance_inr"] -= amount
    state["cumulative_profit_inr"] -= amount


def capital(state):
    goods = sum(row["quantity_on_hand"] * row["buying_price_inr"] for row in state["stock"].values())
    return state["bank_balance_inr"] + goods


def net_worth(state):
    return capital(state) + sum(order["quantity"] * order["buy_price_inr"] for order in state["pending"])


def metrics(ledger):
    return {
        "revenue_inr": ledger["revenue"],
        "cost_of_goods_inr": ledger["cost"],
        "expenses_inr": ledger["expenses"],
        "units_sold": sum(ledger["sold"].values()),
        "arrivals": ledger["arrivals"],
    }
