"""The forecast's accuracy: python -m bench.forecast [--juice FILE] [--vn2 FOLDER] [--retail FILE].

Weekly demand is forecast from rolling origins in each shop's test period, by our model, by StatsForecast's
AutoETS and by one LightGBM model for all products. `supermarket` is bundled, and the others are downloads:

  --juice   Dominick's orange juice, with the columns date, store, brand, units, price, cost, deal, feature
  --vn2     the folder of the VN2 challenge's four files
  --retail  UCI's Online Retail, as a CSV file of order lines

The juice follows the rounds of Microsoft's TSPerf, with prices and promotions known ahead.
"""

import collections
import statistics
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from bench import public_shops
from bench.results import argument_parser, publish
from fashionsim.cli import main as command
from fashionsim.forecasting import accuracy
from fashionsim.forecasting.factors import fit_regular
from fashionsim.forecasting.model import fit
from fashionsim.forecasting.plans import planned_between
from fashionsim.forecasting.pooling import block_sums
from fashionsim.history.loader import load_scenario

WEEKS_AHEAD, ORIGINS = 3, 4
JUICE_FIRST_WEEK, JUICE_TEST_WEEK = 40, 137
TSPERF_ROUNDS, TSPERF_BEST_MAPE = 12, 36.28
QUANTILES = np.arange(0.2, 0.61, 0.05)


def juice_shop(source, folder):
    """A product for each store and brand. The cost, shelf life, lead time and pack are assumed."""
    series = collections.defaultdict(dict)
    for row in public_shops.read(source):
        series[row["store"], row["brand"]][date.fromisoformat(row["date"])] = row
    weeks = sorted({week for rows in series.values() for week in rows})
    test_from = weeks[JUICE_TEST_WEEK - JUICE_FIRST_WEEK]
    products, sales, plans = [], [], []
    for (store, brand), rows in series.items():
        product, past = f"{store}/{brand}", [row for week, row in rows.items() if week < test_from]
        price = round(statistics.median(float(row["price"]) for row in past), 2)
        cost = round(float(np.quantile([float(row["cost"]) for row in past], 0.1)), 2)
        terms = {"price": price, "cost": cost, "shelf_life": 14, "pack": 6}
        products.append({"product": product, "name": brand, "location": store, "category": "juice", **terms})
        for week in weeks:
            row, span = rows.get(week, {}), {"start": week, "end": week + timedelta(6), "product": product}
            sold = {"units": row.get("units"), "price": row.get("price"), "in_stock": bool(row)}
            sales.append({"date": week, "product": product, **sold})
            price = row.get("price", price)
            plans.append(span | {"price": price})
            plans += [span | {"name": name} for name in ("deal", "feature") if float(row.get(name, 0)) >= 0.5]
    settings = {"period": "week", "lead_time": 7, "test_from": test_from}
    return public_shops.write_folder(folder, settings, products=products, sales=sales, plans=plans)


def tsperf_origins(earlier=False):
    """A round is fitted up to a week, skips one, and is scored on the next two. `earlier` ends by 135."""
    first = JUICE_TEST_WEEK - 1 - JUICE_FIRST_WEEK
    return (
        range(first - 2 * TSPERF_ROUNDS - 1, first - 2, 2)
        if earlier
        else range(first, first + 2 * TSPERF_ROUNDS, 2)
    )


def even_origins(shop, earlier=False):
    """Whole weeks apart, through the test period or through an equally long one before it."""
    week, length = 7 // shop.period_days, len(shop.sales) - shop.test_start
    offsets = np.unique(np.linspace(0, length // week - WEEKS_AHEAD, ORIGINS).round().astype(int)) * week
    return (shop.test_start - length * earlier + offsets).tolist()


def weekly(data, origin):
    """Sales by week up to the origin, with NaN where a product was out of stock or not yet launched."""
    edges = np.arange(origin % data.periods_in(7), origin + 1, data.periods_in(7))
    sales = block_sums(data.sales, edges)
    if data.in_stock is not None:
        sales[block_sums(~data.in_stock, edges) > 0] = np.nan
    sales[edges[1:, None] <= data.launched] = np.nan
    return sales


def auto_ets(data, origin):
    from statsforecast.models import AutoETS

    def forecast(series):
        series = series[~np.isnan(series)]
        if len(series) < 8 or not series.std():  # too little for its model selection
            return np.full(WEEKS_AHEAD, series.mean() if len(series) else 0.0)
        return AutoETS().forecast(series, WEEKS_AHEAD)["mean"]

    return np.maximum([forecast(series) for series in weekly(data, origin).T], 0).T


def known_ahead(data, origin):
    """A weekly shop's planned prices, rivals' prices and events, as tables that run past the origin."""
    stop = origin + WEEKS_AHEAD
    planned = planned_between(data, 0, stop, fit_regular(data).factors.prices)
    tables = np.zeros((2 + len(planned.events), stop * data.products))
    for table, cells in zip(tables, (planned.depth, planned.rivals, *planned.events.values()), strict=True):
        table[cells.at] = cells.value
    depth, *others = tables.reshape(len(tables), stop, -1)
    return [depth, depth - np.roll(depth, 1, axis=0), *others] if len(planned.depth.at) else []


def lightgbm(data, origin):
    """Tweedie loss on lags, rolling means, last year's sales, the product's groups and any plans."""
    import lightgbm
    import pandas as pd

    sales, plans = weekly(data, origin), known_ahead(data, origin)
    frame, weeks, ones = pd.DataFrame(sales), len(sales), np.ones(data.products)
    history = [frame.shift(lag).to_numpy() for lag in range(4)]
    history += [frame.rolling(span, min_periods=1).mean().to_numpy() for span in (4, 8, 13, 26, 52)]
    history.append(frame.rolling(13, min_periods=1).median().to_numpy())

    def features(last, ahead):
        week = last + ahead
        year_ago = sales[week - 52] if week >= 52 else np.nan * ones
        calendar = [ahead * ones, (week % 52 if weeks > 60 else 0) * ones, year_ago]
        known = [table[last] for table in history] + [table[week] for table in plans]
        return np.column_stack([data.groups.category, data.groups.style, *calendar, *known])

    cases = [
        (last, ahead)
        for last in range(3, weeks)
        for ahead in range(1, WEEKS_AHEAD + 1)
        if last + ahead < weeks
    ]
    inputs, targets = (
        np.vstack([features(*case) for case in cases]),
        np.concatenate([sales[sum(case)] for case in cases]),
    )
    settings = {
        "objective": "tweedie",
        "tweedie_variance_power": 1.3,
        "learning_rate": 0.08,
        "num_leaves": 63,
    }
    settings |= {"min_data_in_leaf": 100, "feature_fraction": 0.8, "num_threads": 1, "seed": 0, "verbose": -1}
    model = lightgbm.train(
        settings, lightgbm.Dataset(inputs[~np.isnan(targets)], targets[~np.isnan(targets)]), 150
    )
    return np.array(
        [model.predict(features(weeks - 1, ahead), num_threads=1) for ahead in range(1, WEEKS_AHEAD + 1)]
    )


def rival_forecasts(rival, data, origins, cache):
    """The forecasts and their CPU seconds. They take minutes, so they are kept until the file is deleted."""
    if not cache.exists():
        began = time.process_time()
        forecasts = np.array([rival(data.before(origin), origin) for origin in origins])
        np.savez(cache, forecasts=forecasts, seconds=time.process_time() - began)
    saved = np.load(cache)
    return saved["forecasts"], float(saved["seconds"])


def our_trials(data, origins, skipped_weeks):
    fit(data.before(origins[0]))  # compiles the kernel
    began = time.process_time()
    trials = accuracy.rolling_origin(data, origins, WEEKS_AHEAD)
    trials.is_scored[:, :skipped_weeks] = False
    return trials, time.process_time() - began


def accuracy_row(name, data, origins, out, skipped_weeks=0):
    trials, seconds = our_trials(data, origins, skipped_weeks)
    row = {"Shop": name, "WAPE": f"{accuracy.wape(trials, trials.mean):.1%}"}
    times = [seconds]
    for title, rival in (("AutoETS", auto_ets), ("LightGBM", lightgbm)):
        forecasts, seconds = rival_forecasts(rival, data, origins, out / f"{name}-{title}-{origins[0]}.npz")
        row[title] = f"{accuracy.wape(trials, forecasts):.1%}"
        times.append(seconds)
    row["Naive"] = f"{accuracy.wape(trials, trials.naive):.1%}"
    row["Covered by 80% intervals"] = f"{accuracy.coverage(trials):.0%}"
    return row | {"CPU seconds: ours, AutoETS, LightGBM": ", ".join(f"{each:.1f}" for each in times)}


def tsperf_errors(data, origins, quantiles):
    """The MAPE and WAPE of each quantile's forecast."""
    predictions = [fit(data.before(origin)).predict(WEEKS_AHEAD) for origin in origins]
    weeks = np.add.outer(origins, np.arange(1, WEEKS_AHEAD))
    is_recorded = data.in_stock[weeks]
    actual = data.sales[weeks][is_recorded]
    for quantile in quantiles:
        error = np.abs(np.array([each.quantile(quantile)[1:] for each in predictions])[is_recorded] - actual)
        yield 100 * (error / actual).mean(), error.sum() / actual.sum()


def tsperf_rows(data):
    """MAPE favours a low forecast, so the quantile is chosen on the weeks up to 135."""
    quantile = QUANTILES[
        np.argmin([mape for mape, _ in tsperf_errors(data, tsperf_origins(earlier=True), QUANTILES)])
    ]
    [(mape, wape)] = tsperf_errors(data, tsperf_origins(), [quantile])
    return [
        {"Forecast": "TSPerf's best, LightGBM", "MAPE": f"{TSPERF_BEST_MAPE:.2f}"},
        {"Forecast": f"Ours, at the quantile {quantile:.2f}", "MAPE": f"{mape:.2f}", "WAPE": f"{wape:.1%}"},
    ]


def main():
    flags = argument_parser(__doc__)
    for name in ("juice", "vn2", "retail"):
        flags.add_argument(f"--{name}", type=Path)
    flags.add_argument(
        "--out", type=Path, default=Path("build/forecast"), help="for the shops and the rivals' forecasts"
    )
    flags.add_argument(
        "--before-test", action="store_true", help="score earlier dates, to compare changes to the model"
    )
    options = flags.parse_args()
    out, shops, rows = options.out, {"supermarket": "supermarket"}, []
    out.mkdir(parents=True, exist_ok=True)
    if options.vn2:
        shops["VN2"] = public_shops.vn2(options.vn2, out / "vn2")
    if options.retail:
        shops["Online Retail"] = out / "retail"
        if not (out / "retail").exists():
            command(["new", "--sales", str(options.retail), "--lead-time", "7", str(out / "retail")])
    for name, task in shops.items():
        shop = load_scenario(task, split="test")
        rows.append(accuracy_row(name, shop.shop_data(), even_origins(shop, options.before_test), out))
    if options.juice:
        data = load_scenario(juice_shop(options.juice, out / "juice")).shop_data()
        rows.append(
            accuracy_row("Orange juice", data, tsperf_origins(options.before_test), out, skipped_weeks=1)
        )
        if not options.before_test:
            publish("tsperf", tsperf_rows(data), options.docs)
    publish("forecast-accuracy", rows, options.docs and not options.before_test)


if __name__ == "__main__":
    main()
