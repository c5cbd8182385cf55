"""A learner of one's own gets the dates on which `train` trains and validates."""

import pytest

import fashionsim
from fashionsim.history.loader import load_scenario
from fashionsim.history.tasks import data_splits
from tests.training.small import write_shop


def test_the_splits_are_those_of_train_and_hold_no_date_of_the_test(tmp_path):
    shop = write_shop(tmp_path, products=5)
    splits, test_start = data_splits(shop, False), load_scenario(shop).test_start
    for split, expected in {"before_validation": splits.train, "validation": splits.validation}.items():
        found = load_scenario(shop, split=split)
        assert (found.starts, found.horizon, len(found.sales)) == (
            expected.starts,
            expected.horizon,
            test_start,
        )
    assert splits.train.starts[-1] + splits.train.horizon == found.starts[0] == test_start - found.horizon
    profit = fashionsim.compare(shop, ["cover:7"], split="validation")["profit"].mean()
    assert profit == pytest.approx(fashionsim.compare(splits.validation, ["cover:7"])["profit"].mean())
    assert profit != fashionsim.compare(shop, ["cover:7"])["profit"].mean()
