"""The history's built-in policies by name."""

import numpy as np

from fashionsim.batch.learned import shipped
from fashionsim.batch.policy import StatePolicy
from fashionsim.errors import InputError
from fashionsim.history.scenario import Scenario
from fashionsim.kernels.history import policies
from fashionsim.kernels.history.newsvendor import TUNING
from fashionsim.plugins import BuiltInPolicy, PolicyFamily

_EXAMPLES = {"cover": ("cover:7", "cover:14", "cover:28"), "minmax": ("minmax:7:21",)}


def minmax(low: float, high: float) -> StatePolicy:
    if low > high:
        raise InputError(f"minmax:A:B orders up to B days, so A cannot be more: try minmax:{high:g}:{low:g}")
    return StatePolicy(policies.cover, (low, high))


def cover(days: float) -> StatePolicy:
    return minmax(days, days)


def policies_for(scenario: Scenario) -> dict[str, BuiltInPolicy]:
    ruled = not np.isnan(scenario.products.reorder_point + scenario.products.order_up_to).all()
    return {
        "pass": StatePolicy(policies.order_nothing),
        "random": StatePolicy(policies.order_at_random),
        **({"current": StatePolicy(policies.current)} if ruled else {}),
        "cover": PolicyFamily(cover, ("N",)),
        "minmax": PolicyFamily(minmax, ("A", "B")),
        "heuristic": StatePolicy(policies.newsvendor, TUNING),
        "learned": shipped(scenario.environment),
    }


def policy_names(scenario: Scenario) -> tuple[str, ...]:
    """Each can be played as it stands, so a family shows as examples."""
    return tuple(each for name in policies_for(scenario) for each in _EXAMPLES.get(name, (name,)))
