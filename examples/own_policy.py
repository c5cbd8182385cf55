"""A reorder-point rule, written twice: in NumPy for a whole batch, and in Numba for one env.

python examples/own_policy.py
fashionsim run kirana --policy examples/own_policy.py:restock
"""

import numba

import fashionsim

REORDER_POINT, ORDER_QUANTITY = 120, 60


def restock(sim):
    """Build the policy for one batch. `act` then fills in a cleared action at every step."""
    seller = sim.params.cheapest_seller[sim.scenario_index]  # (envs, skus); -1 if nobody carries it

    def act(obs, action):
        features = sim.split(obs)
        position = features.quantity + features.in_transit
        low = (features.selling_price > 0) & (position < REORDER_POINT) & (seller >= 0)
        action.order_quantity[low] = ORDER_QUANTITY
        action.seller[low] = seller[low]

    return act


@numba.njit
def restock_row(obs, params, action, memory, draws):
    """This row policy is fused with the step, so whole episodes run without returning to Python."""
    for sku in range(len(obs.quantity)):
        low = obs.selling_price[sku] > 0 and obs.quantity[sku] + obs.in_transit[sku] < REORDER_POINT
        if low and params.cheapest_seller[sku] >= 0:
            action.order_quantity[sku] = ORDER_QUANTITY
            action.seller[sku] = params.cheapest_seller[sku]


def main():
    policies = {"pass": "pass", "numpy": restock, "compiled": restock_row, "heuristic": "heuristic"}
    table = fashionsim.compare("kirana", policies, episodes=1000)
    print(table)
    return table


if __name__ == "__main__":
    main()
