"""Small shops and made-up policies, which depend on no feature's name and on no shipped weight."""

from datetime import date, timedelta

import numpy as np

import fashionsim
from fashionsim.policies.learned import LearnedPolicy, TrainingRecord, count_weights, layers_of

FIRST, DAYS, TEST_FROM = date(2024, 1, 1), 140, 112


def day(number):
    return FIRST + timedelta(number)


def write_shop(folder, products=5, days=DAYS, test_from=TEST_FROM, settings="", later=1, first=0):
    """Its goods go off, which leaves a policy something to learn. `later` multiplies the test's sales."""
    sold = np.random.default_rng(products).poisson(np.arange(1, products + 1) % 7 + 1, (days, products))
    sold[test_from:] *= later
    sales = "".join(f"{day(first + t)},p{at},{units}\n" for (t, at), units in np.ndenumerate(sold))
    catalog = "".join(f"p{at},{3 + at % 4},2,4\n" for at in range(products))
    counts = "".join(f"{day(first + days)},p{at},1\n" for at in range(products))
    folder.mkdir(exist_ok=True)
    (folder / "sales.csv").write_text(f"date,product,units\n{sales}")
    (folder / "products.csv").write_text(f"product,price,cost,shelf_life\n{catalog}")
    (folder / "stock.csv").write_text(f"date,product,units\n{counts}")
    (folder / "scenario.toml").write_text(f"lead_time = 2\ntest_from = {day(first + test_from)}\n{settings}")
    return folder


def any_policy(task, size=0.05, bias=0.0, **trained):
    """Random weights of about that size, with `bias` added to every output."""
    network = fashionsim.make_batch(task).network().network
    weights = np.random.default_rng(0).normal(0, size, count_weights(network))
    for _, inputs, _, outputs in layers_of(network, weights):
        outputs[:, inputs.index("bias")] += bias
    return LearnedPolicy.from_weights(network, weights, TrainingRecord(**trained))


def poor_policy(shop):
    """It orders far more than will keep, so a few generations are sure to improve on it."""
    return any_policy(shop, 0.02, bias=0.6)
