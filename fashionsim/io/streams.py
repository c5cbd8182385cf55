"""A table too long to hold, read a block of rows at a time and a column at a time.

    stream = stream_table("sales.csv", ["units"], max_bytes=1000 * MB, max_rows=20_000_000)
    units = ColumnReader("units", lambda row: row.number("units", 0), np.float64)
    total = sum(units.read(rows).sum() for rows in stream)
    stream.problems.raise_any()

Cells go through the same `TableRow` methods as a short table's, but each distinct text only once.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fashionsim.core.errors import MAX_LISTED, Problems
from fashionsim.io.cells import DateOrder
from fashionsim.io.saving import FilePath
from fashionsim.io.sheets import HEADER_ROWS, Block, Sheet, Source, filled, open_source, too_many_rows, top_of
from fashionsim.io.tables import Column, Header, Search, TableRow
from fashionsim.io.typos import holds_stray_numbers

_CACHE_SIZE, _FEW_CELLS = 250_000, 100
_UNSEEN = -np.inf


@dataclass(frozen=True)
class Rows:
    """Some rows of a stream, each as wide as the header."""

    header: Header
    block: Block

    def __len__(self) -> int:
        return len(self.block)

    def row(self, index: int) -> TableRow:
        return TableRow(self.header, self.block.numbers[index], self.block.row(index))

    def only(self, indices: Iterable[int]) -> "Rows":
        block = self.block
        return Rows(self.header, Block.of([(block.numbers[at], block.row(at)) for at in indices]))

    def column(self, name: str) -> list[str]:
        at = self.header.positions.get(name)
        return [""] * len(self) if at is None else self.block.column(at)


class ColumnReader:
    """Parses a column, each distinct text once. `parse` must depend on that column's cell alone."""

    def __init__(self, column: str, parse: Callable[[TableRow], float], dtype: DTypeLike) -> None:
        self._column = column
        self._parse = parse
        self._dtype = dtype
        self._cache: dict[str, float] = {}

    def read(self, rows: Rows) -> NDArray[Any]:
        cells, cache = rows.column(self._column), self._cache
        if len(cache) > _CACHE_SIZE:
            cache.clear()
        values = np.fromiter(map(cache.get, cells, repeat(_UNSEEN)), np.float64, len(cells))
        unseen = np.flatnonzero(values == _UNSEEN)
        if len(unseen) > _FEW_CELLS:
            values[unseen] = self._read_new(rows, [*map(cells.__getitem__, unseen.tolist())], unseen)
            unseen = np.flatnonzero(values == _UNSEEN)
        for index in unseen.tolist():
            cell = cells[index]
            values[index] = cache[cell] if cell in cache else self._parse_and_cache(cell, rows.row(index))
        return values.astype(self._dtype, copy=False)

    def _read_new(self, rows: Rows, cells: list[str], indices: NDArray[np.intp]) -> NDArray[np.float64]:
        """Parse each text at its first row, since a time of day is new on every row of an order.

        It stops at a wrong cell, and leaves the rest unseen, so that problems are named in the rows' order.
        """
        at, value = 0, 0.0
        for cell in dict.fromkeys(cells):
            at = cells.index(cell, at)
            value = self._parse_and_cache(cell, rows.row(int(indices[at])))
            if cell not in self._cache:
                break
        values = np.fromiter(map(self._cache.get, cells, repeat(_UNSEEN)), np.float64, len(cells))
        values[at] = value
        return values

    def _parse_and_cache(self, cell: str, row: TableRow) -> float:
        before = len(row.table.problems)
        value = self._parse(row)
        if len(row.table.problems) == before:  # a wrong cell is named on each of its rows
            self._cache[cell] = value
        return value


class Stream(Header):
    """Iterates over `Rows`. It stops early once it has found more problems than can be listed."""

    def __init__(
        self,
        source: Source,
        top: Sheet,
        positions: Mapping[str, int],
        max_rows: int,
        problems: Problems,
        date_order: DateOrder | None = None,
    ) -> None:
        """`top` is the source's first rows, and its best is the header."""
        super().__init__(top, top.best, positions, problems, date_order)
        self.source = source
        self.header_line = top.lines[top.best]
        self.last_blocks = deque[Block](maxlen=2)
        """The latest rows that were read, as the file has them."""
        self._max_rows = max_rows

    def __iter__(self) -> Iterator[Rows]:
        count, found = 0, 0
        for block in self._body():
            self.last_blocks.append(block)
            before = len(self.problems)
            rows = self._padded(block)
            count += len(rows)
            if count > self._max_rows:
                raise too_many_rows(self.name, self._max_rows)
            if rows:
                yield rows
            found += len(self.problems) - before
            if found > MAX_LISTED:
                self.problems.add(f"{self.name}: was read no further than row {block.numbers[-1]}")
                return

    def rows(self) -> Iterator[TableRow]:
        return (rows.row(index) for rows in self for index in range(len(rows)))

    def _body(self) -> Iterator[Block]:
        with closing(self.source.blocks()) as blocks:
            for block in blocks:
                if block.numbers[0] >= self._first_line:
                    yield block
                elif block.numbers[-1] >= self._first_line:
                    yield Block.of([line for line in block if line[0] >= self._first_line])

    def _padded(self, block: Block) -> Rows:
        if not self._is_regular(block):
            width, lines = len(self._header), self._valid_lines(list(filled(block)))
            block = Block.of([(number, (cells + [""] * width)[:width]) for number, cells in lines])
        return Rows(self, block)

    def _is_regular(self, block: Block) -> bool:
        """Whether it surely has no row that is blank, a header, or out of step with the rest."""
        width, at = len(self._header), min(self.positions.values())
        if block.width() != width:
            return False
        cells = block.column(at)
        if not all(map(str.strip, cells)) or self._header[at] in cells:
            return False
        # A shifted row ends in a number, which a column that is read would show up.
        last = width - 1
        return last in self.positions.values() or not holds_stray_numbers(
            block.column(last), self._header[last]
        )

    def _cells(self, *columns: str) -> Iterator[str]:
        places = [self.positions[column] for column in columns]
        for block in self._body():
            for at in places:
                yield from dict.fromkeys(cells[at] for _, cells in block if at < len(cells))


def stream_table(
    path: FilePath,
    columns: Sequence[Column | str],
    *,
    max_bytes: int,
    max_rows: int,
    problems: Problems | None = None,
    date_order: DateOrder | None = None,
) -> Stream:
    """Open a table to be read as `read_table` would, in memory that does not grow with the rows."""
    search = Search(columns)
    source = open_source(path, search.score, search.perfect, max_bytes)
    top = top_of(source, search.score, search.perfect, HEADER_ROWS + 2)
    problems = Problems() if problems is None else problems
    return Stream(source, top, search.positions(top), max_rows, problems, date_order)
