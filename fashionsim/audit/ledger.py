"""The shaped reward: what each step earns, and what has been paid already."""

import copy
from collections.abc import Collection, Hashable, Iterable

from fashionsim.audit.records import Slot
from fashionsim.audit.rules import Findings

EFFICIENCY = 0.01
PARTIAL_FIX = 0.03
DISCOVERY = 0.02
QUERY = -0.005
FAILED_MUTATION = -0.01
REPETITION = -0.02
REGRESSION = -0.15

Signals = dict[str, float]
"""A step's reward, by its reasons."""


class Ledger:
    def __init__(self, issues: Iterable[Slot]) -> None:
        self.issues = tuple(issues)
        self.unpaid = dict.fromkeys(self.issues, 0.0)
        """Each issue that has never been fixed, and what has been advanced on it."""
        self._attempted: set[Slot] = set()
        self._opened: set[str] = set()
        self._actions: set[Hashable] = set()

    def copy(self) -> "Ledger":
        twin = copy.copy(self)
        twin.unpaid, twin._attempted = dict(self.unpaid), set(self._attempted)
        twin._opened, twin._actions = set(self._opened), set(self._actions)
        return twin

    def repeats(self, action: Hashable) -> bool:
        """Note the action, and say whether it was taken before."""
        repeated = action in self._actions
        self._actions.add(action)
        return repeated

    def failure(self, repeated: bool) -> Signals:
        return {"repetition": REPETITION} if repeated else {"failed_mutation": FAILED_MUTATION}

    def query(self, opened: str | None, repeated: bool) -> Signals:
        signals = {"repetition": REPETITION} if repeated else {"query": QUERY}
        if opened is not None and opened not in self._opened:
            self._opened.add(opened)
            issue = next((slot for slot in self.unpaid if slot.record == opened), None)
            if issue and not repeated:
                self.unpaid[issue] += DISCOVERY
                signals["discovery"] = DISCOVERY
        return signals

    def edit(self, touched: Collection[Slot], before: Findings, after: Findings, repeated: bool) -> Signals:
        fixed = [slot for slot in self.unpaid if slot not in after]
        signals = {"fix": sum(1 / len(self.issues) - self.unpaid.pop(s) for s in fixed)} if fixed else {}
        if repeated:
            return signals | {"repetition": REPETITION}
        if unopened := sum(slot.record not in self._opened for slot in fixed):
            signals["efficiency"] = EFFICIENCY * unopened
        if attempted := [slot for slot in touched if slot in self.unpaid and slot not in self._attempted]:
            self._attempted.update(attempted)
            for slot in attempted:
                self.unpaid[slot] += PARTIAL_FIX
            signals["partial_fix"] = PARTIAL_FIX * len(attempted)
        if created := len(after.keys() - before.keys()):
            signals["regression"] = REGRESSION * created
        elif before.keys() == after.keys() and not any(slot in before for slot in touched):
            signals["failed_mutation"] = FAILED_MUTATION
        return signals

    def close(self) -> Signals:
        """Take back the advances on issues that were never fixed."""
        advanced = sum(self.unpaid.values())
        return {"advances_returned": -advanced} if advanced else {}
