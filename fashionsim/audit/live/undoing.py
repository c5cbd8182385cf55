"""Putting back what a journal's edits replaced, newest first."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from fashionsim.audit.live import fields
from fashionsim.audit.live.connection import Connection, Refused
from fashionsim.audit.live.credentials import Credentials
from fashionsim.audit.live.journal import Edit, Journal, Outcome, read
from fashionsim.audit.live.shop import Shop
from fashionsim.audit.live.writer import Writer
from fashionsim.audit.records import Condition
from fashionsim.audit.text import shown


class Undone(NamedTuple):
    result: Literal["restored", "unchanged", "skipped", "stays"]
    edit: Edit
    words: str

    def __str__(self) -> str:
        return f"{self.result}: {self.edit.name}, {self.edit.field}: {self.words}"


def undo(path: str | os.PathLike[str]) -> Iterator[Undone]:
    """On the shop that the environment variables open. It adds to the journal, and can be run again."""
    entries = read(path)
    shop = Shop(Connection(Credentials.from_variables(), writable=True))
    writer = Writer(shop, Journal(Path(path), shop.name))
    refused = {key for key, outcome in entries.outcomes.items() if not outcome.made}
    undone = {edit.undoes for edit in entries.edits if edit.id in entries.outcomes.keys() - refused}
    for edit in reversed(entries.edits):
        if edit.undoes or edit.id in refused:
            continue
        if edit.id in undone:
            yield Undone("unchanged", edit, "it was undone before")
            continue
        try:
            yield _undo(shop, writer, edit, entries.outcomes.get(edit.id))
        except Refused as refusal:
            yield Undone("skipped", edit, str(refusal))


def _undo(shop: Shop, writer: Writer, edit: Edit, outcome: Outcome | None) -> Undone:
    if edit.field == "fulfillment_status" and outcome:
        return Undone("stays", edit, "a fulfilment is not undone: cancel it in Shopify if nothing was sent")
    node = shop.fetch(edit.record)
    if (value := fields.present(node, edit)) == edit.old:
        return Undone("unchanged", edit, "it is as it was")
    if edit.field == "fulfillment_status":
        return _undo(shop, writer, edit, Outcome(id=edit.id, made=True))
    if not (value == outcome.value if outcome else fields.shows(node, edit)):
        raise Refused(
            f"someone has changed it since, to {shown(value)}; before the edit it was {shown(edit.old)}"
        )
    place = edit.model_dump(include={"record", "name", "field", "part", "location", "metafield_type"})
    writer.make(Edit(**place, old=value, new=edit.old, undoes=edit.id), node)
    if edit.field == "images":
        return Undone(
            "restored", edit, "the added image is off the product, and stays among the shop's files"
        )
    old = [Condition(**rule) for rule in edit.old] if edit.field == "rules" else edit.old
    return Undone("restored", edit, shown(old))
