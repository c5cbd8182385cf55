"""A user's file as bytes and as text, within a size limit."""

import codecs
import os
from pathlib import Path

from fashionsim.errors import InputError

MB = 1_000_000
FilePath = str | os.PathLike[str]

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
# Windows reads the five bytes that its code page leaves out as the Latin-1 controls.
_WINDOWS_1252 = {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(0x80, 0xA0)}


def read_bytes(path: FilePath, max_bytes: int) -> bytes:
    """The file's content. Raises `InputError` if it is missing, unreadable or too large."""
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
            content = b"" if size > max_bytes else file.read(size or max_bytes + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except IsADirectoryError:
        raise InputError(f"{path}: is a folder, not a file") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error})") from None
    if max(size, len(content)) > max_bytes:
        raise InputError(f"{path}: is larger than the limit of {max_bytes / MB:g} MB")
    return content


def read_text(path: FilePath, max_bytes: int) -> str:
    """The file's text, from UTF-8, UTF-16, UTF-32 or Windows-1252, with `\\n` ending its lines."""
    return decode(read_bytes(path, max_bytes), str(path))


def decode(content: bytes, name: str) -> str:
    encoding = _evident_encoding(content)
    try:
        text = content.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding:
            raise InputError(
                f"{name}: is damaged at byte {error.start:,}, which is not valid {encoding.upper()}"
            ) from None
        text = content.decode("latin-1").translate(_WINDOWS_1252)
    if "\0" in text:
        raise InputError(f"{name}: is not a text file")
    # Old DOS tools end a file with Ctrl-Z.
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _evident_encoding(content: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each Latin letter.
    even, odd = content[0:400:2].count(0), content[1:400:2].count(0)
    if max(even, odd) > max(len(content[:400]) // 4, 4 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None
