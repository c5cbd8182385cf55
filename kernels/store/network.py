"""The store's network: `outlook.py` does its working, `sensing.py` its features, `steering.py` its dials."""

from fashionsim.kernels.runtime.network import Network
from fashionsim.kernels.store.outlook import NOTES
from fashionsim.kernels.store.rules import RULES
from fashionsim.kernels.store.sensing import HEADS, SHOP, sense
from fashionsim.kernels.store.steering import steer

NETWORK = Network(RULES, SHOP, HEADS, sense, steer, scratch_rows=NOTES)
