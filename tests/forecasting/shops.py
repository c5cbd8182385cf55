"""Small shops with known demand and Poisson noise, as the demand model's data."""

import dataclasses
import datetime

import numpy as np

from fashionsim.forecasting.data import NONE, Plans, ShopData

FIRST = datetime.date(2022, 3, 7)


def shop(means, seed=0, plans=(), like=None, **columns):
    """`means` is (days, products). A plan is a dict with `days`, and any of the columns of plans.csv."""
    means = np.asarray(means, float)
    columns.setdefault("list_price", np.full(means.shape[1], 10.0))
    data = ShopData.of(FIRST, 1, np.random.default_rng(seed).poisson(means).astype(float), **columns)
    names = sorted({plan["name"] for plan in plans if "name" in plan})
    table = Plans(
        first_day=np.array([plan["days"][0] for plan in plans], int),
        last_day=np.array([plan["days"][-1] for plan in plans], int),
        scope=np.arange(len(plans)),
        event=np.array([names.index(plan["name"]) if "name" in plan else NONE for plan in plans], int),
        scopes=[np.array(plan.get("products", range(data.products))) for plan in plans],
        event_names=names,
        **{key: np.array([plan.get(key, np.nan) for plan in plans]) for key in ("price", "discount", "lift")},
    )
    return dataclasses.replace(data, plans=table, like=data.like if like is None else np.array(like))


def steady(days, *rates):
    return np.tile(np.array(rates, float), (days, 1))
