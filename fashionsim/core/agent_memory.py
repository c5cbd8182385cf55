"""What a language model can recall beyond its context: its own notes, and each product's past sales.

The agent, `ToolEnvironment` and the MCP server each keep one for an episode. It holds only what the
episode's observations have shown, so it reveals nothing hidden.
"""

import bisect
from array import array
from collections.abc import Callable

from fashionsim.core.environment import Observation
from fashionsim.core.errors import InvalidAction, did_you_mean, quoted

MAX_NOTES = 2_000
"""In characters."""
MAX_STEPS_SHOWN = 400

WRITE_NOTES = "Replace your notes, which are shown again after every step. It takes no time."
PAST_SALES = "List the units of one product sold in each step so far. It takes no time."
NOTES_ARGUMENT = f"All that you want to keep, in up to {MAX_NOTES:,} characters."
PRODUCT_ARGUMENT = "The product's name."


class AgentMemory:
    """An agent's notes and the sales that it has observed, for one episode."""

    def __init__(self, opening: Observation) -> None:
        self._latest = opening
        self.notes = ""
        self._steps = 0
        self._sales: dict[str, array[float]] = {}

    def record(self, observation: Observation) -> None:
        """Add the observation that followed a step."""
        for product, units in observation.sales_since(self._latest).items():
            self._sales_of(product).append(units)
        self._latest, self._steps = observation, self._steps + 1

    def write_notes(self, text: object) -> str:
        """Raises `InvalidAction`, and keeps the old notes, if these are no text or too long."""
        if not isinstance(text, str):
            raise InvalidAction("notes must be text")
        if len(text := text.strip()) > MAX_NOTES:
            raise InvalidAction(f"notes may have {MAX_NOTES:,} characters, and these have {len(text):,}")
        self.notes = text
        return "Your notes are saved." if text else "Your notes are cleared."

    def reminder(self) -> list[str]:
        """The paragraph that shows the notes, if there are any."""
        return [f"Your notes: {self.notes}"] if self.notes else []

    def past_sales(self, product: object, fits: Callable[[str], bool] = lambda text: True) -> str:
        """The product's sales in as many of the latest steps as make a text that `fits`, and at least one."""
        if not isinstance(product, str):
            raise InvalidAction("product must be one product's name, as text")
        if product not in self._sales:
            return f"No sales of {quoted(product)} are on record{did_you_mean(product, self._sales)}"
        units = [f"{round(each, 1):.10g}" for each in self._sales_of(product)[-MAX_STEPS_SHOWN:]]

        def text(skipped: int) -> str:
            steps = f"steps {self._steps - len(units) + skipped + 1} to {self._steps}"
            return f"Units of {quoted(product)} sold in {steps}, oldest first: {' '.join(units[skipped:])}"

        return text(bisect.bisect_left(range(len(units) - 1), True, key=lambda skipped: fits(text(skipped))))

    def _sales_of(self, product: str) -> "array[float]":
        """The product's series, with zeros for the steps in which it was not on sale."""
        series = self._sales.setdefault(product, array("d"))
        series.extend([0.0] * (self._steps - len(series)))
        return series
