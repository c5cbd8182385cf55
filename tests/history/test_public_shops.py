"""What the InventoryBench harness tells a policy, and what it writes."""

from pathlib import Path

import numpy as np
from pytest import approx

from bench import public_shops


def test_the_estimate_of_a_supplier_reads_no_lead_time_before_its_order_comes():
    orders = np.array([[5.0] * 3] * 4)
    leads = np.array([[2, 1, 1], [2, np.inf, np.inf], [2, 3, np.inf], [2, 1, 3]])
    reliability, spread = public_shops.supplier_estimate(orders, leads, 2)
    assert (reliability.tolist(), spread.tolist()) == ([1, 1, 1], [0, 1, 1])
    reliability, _ = public_shops.supplier_estimate(np.r_[orders, orders[:1]], np.r_[leads, leads[:1]], 2)
    assert reliability == approx([1, 4 / 5, 3 / 4])


def test_a_submission_has_the_folders_that_the_official_scorer_reads(tmp_path):
    path = Path("real_trajectory", "lead_time_0", "1")
    public_shops.submit(tmp_path, public_shops.Instance(path, [], [], [], 1, 1), [7])
    assert public_shops.read(tmp_path / "results" / path / "results.csv") == [
        {"period": "1", "order_quantity": "7"}
    ]
