"""The baseline agent on every bundled task. It takes the variables and flags of `fashionsim agent`."""

import signal
import sys

from fashionsim.cli import main
from fashionsim.cli.interrupts import preserving_ctrl_c

if __name__ == "__main__":
    try:
        with preserving_ctrl_c():
            from fashionsim.core.tasks import BUNDLED
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    for task in BUNDLED:
        if status := main(["agent", task, *sys.argv[1:]]):
            sys.exit(status)
