"""A fast, exact retail simulator for training RL and LLM agents."""

import lazy_loader

from fashionsim.adapters.registration import register_with_gymnasium

__version__ = "0.1.0"

# The names in `__init__.pyi` load on first use, so that a client or an audit never waits for Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_with_gymnasium()
