"""The edits sent to a shop, as JSON Lines: a header, then each edit before it is sent, and its outcome after.

It grows by appending, where other files are replaced whole: an entry must be on the disk before its edit is
in the shop, and a crash may cost only the line being written, whose edit was then never sent.
"""

import codecs
import datetime
import json
import os
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, TypeAdapter, ValidationError, model_validator

from fashionsim.core.errors import InputError
from fashionsim.core.validation import explain, is_invalid_json
from fashionsim.io.files import MB, read_bytes
from fashionsim.io.saving import appending, making

FORMAT_VERSION = 2
"""Format 1 differs only in that its edits have no `metafield_type`."""
MAX_BYTES = 200 * MB

_TEXT, _FLAG = TypeAdapter(str), TypeAdapter(bool)
_FIELDS: dict[str, dict[str, TypeAdapter[Any]]] = {
    "Product": {
        **dict.fromkeys(("title", "handle", "description", "status", "seo_title", "seo_description"), _TEXT),
        **dict.fromkeys(("price", "compare_at_price", "sku", "alt_text", "metafield"), _TEXT),
        "tags": TypeAdapter(list[str]),
        "published": _FLAG,
        "stock": TypeAdapter(int),
        "images": TypeAdapter(list[str] | dict[Literal["url", "alt"], str]),
    },
    "Collection": {
        "title": _TEXT,
        "description": _TEXT,
        "member": _FLAG,
        "rules": TypeAdapter(
            list[Annotated[dict[Literal["column", "relation", "condition"], str], Field(min_length=3)]]
        ),
    },
    "Order": {"fulfillment_status": _TEXT},
}


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


class Header(BaseModel):
    type: Literal["journal"] = "journal"
    format_version: int = FORMAT_VERSION
    shop: str


class EditEntry(BaseModel):
    """An edit of one field of one record. Its ids are Shopify's."""

    type: Literal["edit"] = "edit"
    id: str = Field(default_factory=lambda: str(uuid.uuid4()))
    """It is also the idempotency key."""
    time: str = Field(default_factory=now)
    record: str = Field(pattern=r"^gid://shopify/(Product|Collection|Order)/\d+$")
    name: str
    """The record's name, for people to read."""
    field: str
    part: str = ""
    """The variant, image, metafield, member or publication."""
    location: str = ""
    metafield_type: str = ""
    """The type that the metafield had, which Shopify forgets when the value is cleared."""
    old: Any
    new: Any
    undoes: str = ""

    @model_validator(mode="after")
    def _has_values_of_its_field(self) -> Self:
        if not (kind := _FIELDS[self.record.split("/")[3]].get(self.field)):
            raise ValueError(f"{self.field!r} is not one of its record's fields")
        for value in (self.old, self.new):
            kind.validate_python(value, strict=True)
        return self


class OutcomeEntry(BaseModel):
    """What became of an edit. An edit without one may or may not have been applied."""

    type: Literal["outcome"] = "outcome"
    id: str
    made: bool
    value: Any = None
    """The value as the shop stored it, which may be a normalized form of what was sent."""
    reason: str = ""


_ENTRY: TypeAdapter[EditEntry | OutcomeEntry] = TypeAdapter(
    Annotated[EditEntry | OutcomeEntry, Field(discriminator="type")]
)


@dataclass
class Entries:
    shop: str
    edits: list[EditEntry] = field(default_factory=list)
    outcomes: dict[str, OutcomeEntry] = field(default_factory=dict)
    valid_bytes: int = 0


def read(path: str | os.PathLike[str]) -> Entries:
    first, *lines = read_bytes(path, MAX_BYTES).splitlines(keepends=True) or [b""]
    try:
        fields = json.loads(first.removeprefix(codecs.BOM_UTF8))
        header = Header.model_validate(fields)
    except (ValueError, RecursionError):
        raise InputError(f"{path}: is not a fashionsim journal in UTF-8") from None
    if (version := header.format_version) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path}: has format version {version!r}, and this fashionsim reads 1 to {FORMAT_VERSION}"
        )
    entries = Entries(header.shop, valid_bytes=len(first))
    for number, line in enumerate(lines, 2):
        try:
            entry = _ENTRY.validate_json(line) if line.strip() else None
        except ValidationError as error:
            if is_invalid_json(error) and not line.endswith(b"\n"):
                break  # A crash cut the last line short.
            raise InputError(f"{path}, line {number}: is damaged ({explain(error, 1)})") from None
        if isinstance(entry, EditEntry):
            entries.edits.append(entry)
        elif entry:
            entries.outcomes[entry.id] = entry
        entries.valid_bytes += len(line)
    return entries


class Journal:
    """Appends to a journal.

    A new file is created with its first edit, and an existing one must be this shop's.
    """

    def __init__(self, path: Path, shop: str) -> None:
        self.path, self._shop = path, shop
        self._size = -1
        """The file's size after the last entry that this object wrote."""
        self._valid_bytes()

    def add(self, entry: EditEntry | OutcomeEntry) -> None:
        with making(self.path.parent), appending(self.path) as log:
            if self.path.stat().st_size != self._size:
                log.keep_lines(self._valid_bytes())
            header = b"" if self.path.stat().st_size else _line(Header(shop=self._shop))
            log.add(header + _line(entry))
            log.sync()
            self._size = self.path.stat().st_size

    def _valid_bytes(self) -> int:
        if not self.path.exists() or (self.path.is_file() and not self.path.stat().st_size):
            return 0
        if (entries := read(self.path)).shop != self._shop:
            raise InputError(f"{self.path} is a journal of {entries.shop}, and the shop is {self._shop}")
        return entries.valid_bytes


def _line(entry: BaseModel) -> bytes:
    return json.dumps(entry.model_dump()).encode() + b"\n"
