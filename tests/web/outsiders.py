"""Engines from outside the package, whose boards work, are missing, or throw."""

from pathlib import Path
from types import SimpleNamespace

from fashionsim.core.engines import Engine
from tests.server.toy import CoinJar


def jar_drawn_by(name):
    def make(task):
        jar = CoinJar(name, gates=None)
        jar.task = jar.task.model_copy(update={"environment": name})
        return jar

    family = SimpleNamespace(make=make, describe=lambda task: make(task).task)
    board = Path(__file__).with_name("boards") / f"{name}.js"
    return Engine(name, family, {name: "v0"}, numeric=False, board=board)


DRAWN, MISSING, FAULTY = map(jar_drawn_by, ("drawn", "missing", "faulty"))
