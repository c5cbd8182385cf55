"""Telling when a trained policy has seen the dates that it is judged on."""

import datetime
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fashionsim.batch.replay import Replay


def hindsight(name: str, policy: object, replays: Iterable["Replay | None"]) -> tuple[str, ...]:
    """A warning, or none. `replays` is only gone through for a policy that has seen real sales."""
    trained = getattr(policy, "trained", None)
    last = getattr(trained, "last_date", None)
    if not isinstance(last, datetime.date):
        return ()
    first = getattr(trained, "first_date", None) or datetime.date.min
    # Whatever the shop: a copy under another name has the same sales, and a neighbour has like ones.
    for replay in filter(None, replays):
        if first <= replay.last_date and last >= replay.first_date:
            return (
                f"Warning: {name} was trained on sales up to {last}, and this test starts on"
                f" {replay.first_date}. It may have seen the answers, so its figures are no fair test.",
            )
    return ()
