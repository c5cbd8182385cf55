"""The retailer's built-in policies by name."""

from fashionsim.batch import Batch, RowPolicy
from fashionsim.batch.learned import shipped
from fashionsim.kernels.multichannel import policies
from fashionsim.kernels.multichannel.arrays import Known, Params, Seen, State
from fashionsim.kernels.runtime.jit import Floats
from fashionsim.kernels.runtime.rollouts import do_nothing
from fashionsim.multichannel.planner import RetailStrategy
from fashionsim.multichannel.scenario import Scenario
from fashionsim.planner import Planner
from fashionsim.plugins import BuiltInPolicy


def _stock_at_cost(sim: Batch[Params, Known, State, Seen]) -> Floats:
    """It stays out of `sim.params`, whose fields are a trained network's inputs."""
    by_scenario: Floats = sim.kernel_params.terms["stock_at_cost"]
    return by_scenario[sim.scenario_index, None]


_UNTRAINED: dict[str, BuiltInPolicy] = {
    "pass": RowPolicy(do_nothing),
    "random": RowPolicy(policies.act_at_random),
    "heuristic": RowPolicy(policies.restock, _stock_at_cost),
    "planner": Planner(RetailStrategy),
}


def built_in_policies() -> dict[str, BuiltInPolicy]:
    return _UNTRAINED | {"learned": shipped(Scenario.environment)}
