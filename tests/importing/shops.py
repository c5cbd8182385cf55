"""Running `new --sales` and `update` as a user does, and looking at the folder."""

import contextlib
import csv
import io
import re
import shlex
from pathlib import Path

import numpy as np

from fashionsim.cli import main
from fashionsim.history.loader import load_scenario


class Shop:
    def __init__(self, folder, findings=()):
        self.folder, self.said = Path(folder), "\n".join(findings)
        self.scenario = load_scenario(folder, split="test")
        self.ids = self.scenario.products.ids
        self.sales = dict(zip(self.ids, self.scenario.sales.T.tolist(), strict=True))
        self.totals = {product: sum(units) for product, units in self.sales.items()}

    @property
    def takings(self):
        sums = np.sum(self.scenario.sales * self.scenario.prices, axis=0)
        return dict(zip(self.ids, sums.tolist(), strict=True))

    def of(self, column):
        return dict(zip(self.ids, list(getattr(self.scenario.products, column)), strict=True))

    def rows(self, stem):
        with (self.folder / f"{stem}.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def cells(self, column):
        """A column of products.csv as it is written, without its blanks."""
        return {row["product"]: row[column] for row in self.rows("products") if row.get(column)}

    def counts(self):
        return sorted(
            (self.ids[product], day, units, due if on_order else None)
            for day, product, units, on_order, due in zip(*self.scenario.counts, strict=True)
        )

    def stock(self):
        """Each product's newest count."""
        return {product: units for product, _, units, due in self.counts() if due is None}


def command(*words):
    """The exit status, and all that was printed."""
    said = io.StringIO()
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        return main([*map(str, words)]), said.getvalue()


def run(name, folder, *words):
    status, said = command(name, folder, *words)
    assert status == 0, said
    return Shop(folder, [said])


def refused(name, folder, *words):
    before = {path: path.read_bytes() for path in Path(folder).glob("*")}
    status, said = command(name, folder, *words)
    assert status == 2, said
    assert {path: path.read_bytes() for path in Path(folder).glob("*")} == before
    return said


def hint(said, start):
    """The words of the first flag in a message that starts so, as a shell would split them."""
    found = re.search(rf"(?={re.escape(start)})--[\w-]+(?: (?:\w+=)?(?:'[^']*'|[^\s,:]*[^\s,.:]))?", said)
    assert found, said
    return shlex.split(found[0])
