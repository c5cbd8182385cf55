"""One restocking rule, written twice: in NumPy over the batch, and compiled over one env's row.

python examples/own_policy.py
fashionsim run kirana --policy examples/own_policy.py:restock
"""

import numba

import fashionsim

REORDER_BELOW, ORDER = 120, 60


def restock(sim):
    """Called once for each batch. `act` then fills a cleared action at every step."""
    seller = sim.params.cheapest_seller[sim.scenario_index]  # (envs, skus); -1 if nobody carries it

    def act(obs, action):
        seen = sim.split(obs)
        low = (seen.selling_price > 0) & (seen.quantity + seen.in_transit < REORDER_BELOW) & (seller >= 0)
        action.order_quantity[low] = ORDER
        action.seller[low] = seller[low]

    return act


@numba.njit
def restock_row(obs, shop, action, memory, draws):
    """Fused with the step, so whole episodes run without returning to Python."""
    for sku in range(len(obs.quantity)):
        low = obs.selling_price[sku] > 0 and obs.quantity[sku] + obs.in_transit[sku] < REORDER_BELOW
        if low and shop.cheapest_seller[sku] >= 0:
            action.order_quantity[sku] = ORDER
            action.seller[sku] = shop.cheapest_seller[sku]


def main():
    policies = {"pass": "pass", "numpy": restock, "compiled": restock_row, "heuristic": "heuristic"}
    table = fashionsim.compare("kirana", policies, episodes=1000)
    print(table)
    return table


if __name__ == "__main__":
    main()
