"""Making one edit: once at most, over nobody else's change, and in the journal first."""

import time

from fashionsim.audit.live import connection, fields
from fashionsim.audit.live.connection import Json, Refused, ShopError, Unsure
from fashionsim.audit.live.journal import Edit, Journal, Outcome
from fashionsim.audit.live.shop import Shop
from fashionsim.audit.text import shown


class Writer:
    def __init__(self, shop: Shop, journal: Journal) -> None:
        self._shop, self.journal = shop, journal

    def make(self, edit: Edit, node: Json) -> Json:
        """`node` is its record as just read, and the result is the record afterwards.

        Raises `Refused` if it was not made. Any other `ShopError` may leave its outcome unrecorded.
        """
        if (value := fields.present(node, edit)) != edit.old:
            raise Refused(f"someone has changed it since, to {shown(value)}")
        edit = fields.with_metafield_type(node, edit)
        self.journal.add(edit)
        node = self._deliver(edit, node)
        # Stock moves by itself, and was set only if it still stood where it was read.
        value = edit.new if edit.field == "stock" else fields.present(node, edit)
        self.journal.add(Outcome(id=edit.id, made=True, value=value))
        return node

    def _deliver(self, edit: Edit, node: Json) -> Json:
        tries = 0
        while True:
            try:
                fields.send(self._shop, node, edit)
                break
            except Unsure as doubt:
                time.sleep(connection.PAUSE * 2**tries)  # for a request that is still under way
                node, tries = self._read_back(edit), tries + 1
                # Stock has its idempotency key, so it is sent again whatever it shows now.
                if edit.field != "stock" and fields.shows(node, edit):
                    return node
                overtaken = (
                    edit.field not in ("stock", "fulfillment_status")
                    and fields.present(node, edit) != edit.old
                )
                # Any other edit is harmless if the first one arrives late. An image would be there twice.
                if overtaken or isinstance(edit.new, dict) or tries > connection.RETRIES:
                    raise _in_doubt(edit, doubt) from None
            except ShopError as error:
                if tries:
                    raise _in_doubt(edit, error) from None
                if edit.field != "fulfillment_status":  # another location's part may have gone
                    self.journal.add(Outcome(id=edit.id, made=False, reason=str(error)))
                raise
        return self._read_back(edit)

    def _read_back(self, edit: Edit) -> Json:
        try:
            node = self._shop.fetch(edit.record)
            fields.present(node, edit)
        except ShopError as error:
            raise _in_doubt(edit, error) from None
        return node


def _in_doubt(edit: Edit, cause: ShopError) -> Unsure:
    return Unsure(
        f"{cause}; the {edit.field} of {edit.name} may or may not have been saved, and is in the journal"
    )
