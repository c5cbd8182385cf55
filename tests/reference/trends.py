"""Buzz, life, attention and posts, with every day's figures kept in a dict."""

import math

from tests.reference import luck

PEAK, GOES_VIRAL, VIRAL_SIZE, POSTS, REPLAY_START = 2, 3, 4, 5, 6
WARM_UP_DAYS = 60
HISTORY_DAYS = 14


class Trends:
    def __init__(self, scenario, key):
        self.key = key
        self.social = scenario["settings"]["social"]
        self.topics = list(dict.fromkeys(row["category"] for row in scenario["market"]))
        horizon, opening = scenario["settings"]["horizon_days"], scenario["store"]["day"]

        self.peak = {}
        for item, topic in enumerate(self.topics):
            self.peak[topic] = -9 + luck.uniform(luck.stream(key, PEAK, 0), item) * (horizon + 19)

        self.curves = scenario["replay"]["curves"] if scenario["replay"] else {}
        if self.curves:
            length = len(next(iter(self.curves.values())))
            spare = length - (HISTORY_DAYS + horizon + self.social["lag_days"])
            self.start = math.floor(luck.uniform(luck.stream(key, REPLAY_START, 0), 0) * (spare + 1))

        self.seasons = self.social["seasons"] or {}
        self.last_day = horizon + self.social["lag_days"]

        self.buzz = {topic: {opening - WARM_UP_DAYS: 0.0} for topic in self.topics}
        self.posts = {topic: {} for topic in self.topics}
        for day in range(opening - WARM_UP_DAYS, opening):
            if day >= opening - HISTORY_DAYS:
                self.post(day)
            self.spread(day, budgets={}, units_sold={})

    def life(self, topic, day):
        if topic in self.curves:
            curve = self.curves[topic]
            shape = curve[min(self.start + day + 13, len(curve) - 1)]
        elif topic in self.seasons:
            since = (min(day, self.last_day) - self.seasons[topic]) % 365
            shape = 1 / math.cosh(min(since, 365 - since) / self.social["life_width"]) ** 2
        else:
            distance = abs(day - self.peak[topic]) / self.social["life_width"]
            shape = 1 / math.cosh(distance) ** 2 if distance < 300 else 0.0  # cosh would overflow
        return self.social["life_floor"] + (1 - self.social["life_floor"]) * shape

    def attention(self, topic, day):
        buzz = self.buzz[topic].get(day - self.social["lag_days"], 0.0)
        return self.life(topic, day) * (1 + buzz) ** self.social["elasticity"]

    def post(self, day):
        for item, topic in enumerate(self.topics):
            mean = self.social["posts_per_day"] * self.attention(topic, day + self.social["lag_days"])
            self.posts[topic][day] = luck.poisson(luck.stream(self.key, POSTS, day), item, mean)

    def spread(self, day, budgets, units_sold):
        """Work out tomorrow's buzz."""
        social = self.social
        for item, topic in enumerate(self.topics):
            viral = campaign = 0.0
            if luck.uniform(luck.stream(self.key, GOES_VIRAL, day), item) < social["viral_rate"]:
                viral = social["viral_size"] * luck.exponential(luck.stream(self.key, VIRAL_SIZE, day), item)
            if topic in budgets:
                squared = budgets[topic] ** 2
                campaign = social["campaign_lift"] * squared / (squared + social["campaign_half_budget"] ** 2)
            self.buzz[topic][day + 1] = (
                social["retention"] * self.buzz[topic][day]
                + social["base"]
                + viral
                + campaign
                + social["word_of_mouth"] * units_sold.get(topic, 0.0)
            )

    def feed(self, today):
        days = range(today - HISTORY_DAYS, today)
        return [
            {"topic": topic, "daily_posts": [self.posts[topic][day] for day in days]} for topic in self.topics
        ]
