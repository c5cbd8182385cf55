"""The baseline agent on every bundled task. It takes the variables and flags of `fashionsim agent`."""

import sys

from fashionsim.cli import main
from fashionsim.tasks import BUNDLED

if __name__ == "__main__":
    for task in BUNDLED:
        if status := main(["agent", task, *sys.argv[1:]]):
            sys.exit(status)
