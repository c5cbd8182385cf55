"""The store's built-in policies by name."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fashionsim.batch import Batch, RowPolicy
from fashionsim.batch.learned import shipped
from fashionsim.kernels.runtime.jit import Floats
from fashionsim.kernels.runtime.rollouts import do_nothing
from fashionsim.kernels.store.arrays import Known, Params, Seen, State
from fashionsim.kernels.store.boutique import Tuning, follow_posts, follow_sales, opening_memory
from fashionsim.kernels.store.policies import act_at_random, restock
from fashionsim.planner import Planner
from fashionsim.plugins import BuiltInPolicy
from fashionsim.store.planner import StoreStrategy
from fashionsim.store.scenario import Scenario

# Found by bench/tune_fashion.py.
SALES_TUNING = Tuning(0.82, 16.0, 0.0, 1.0, 0.85, 1.1, 2.5)
POSTS_TUNING = Tuning(0.82, 5.0, 0.0, 0.5, 0.15, 1.6, 8.0)


def boutique_policy(decide: Callable[..., None], tuning: Tuning) -> RowPolicy:
    return RowPolicy(decide, partial(_boutique_memory, tuning))


def _boutique_memory(tuning: Tuning, sim: Batch[Params, Known, State, Seen]) -> Floats:
    return opening_memory(tuning, sim.params.topic_size.shape[1])


def _one_per_product(sim: Batch[Params, Known, State, Seen]) -> Floats:
    return np.zeros(len(sim.products))


def policies_for(scenario: Scenario) -> dict[str, BuiltInPolicy]:
    policies: dict[str, BuiltInPolicy] = {"pass": RowPolicy(do_nothing), "random": RowPolicy(act_at_random)}
    if scenario.settings.rules == "classic":
        policies["heuristic"] = RowPolicy(restock, _one_per_product)
    else:
        policies["heuristic"] = boutique_policy(follow_sales, SALES_TUNING)
    if scenario.topics:
        policies["trend"] = boutique_policy(follow_posts, POSTS_TUNING)
    policies["learned"] = shipped(scenario.environment)
    policies["planner"] = Planner(StoreStrategy)
    return policies
