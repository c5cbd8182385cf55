"""The `fashionsim` command. Nothing slow is imported until Ctrl-C can be caught."""

import signal
import sys
from collections.abc import Sequence

COMMANDS = {
    **dict.fromkeys(("run", "compare", "probe", "train"), "policies"),
    "forecast": "forecast",
    **dict.fromkeys(("advise", "receive"), "orders"),
    **dict.fromkeys(("tasks", "new", "update", "check"), "shop"),
    **dict.fromkeys(("audit", "undo"), "audit"),
    "serve": "serve",
    "agent": "agent",
}
"""The module of each command's function. A command imports its heavy dependencies only when called."""


def main(args: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. A user's mistake gives a line per problem, and 2."""
    try:
        from fashionsim.cli.interrupts import preserving_ctrl_c

        with preserving_ctrl_c():
            from fashionsim.cli.dispatch import dispatch
        return dispatch(COMMANDS, args)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def main_as_server() -> int:
    """`fashionsim serve`, for OpenEnv's launchers, which run `server` or `python -m server.app`."""
    return main(["serve", *sys.argv[1:]])
