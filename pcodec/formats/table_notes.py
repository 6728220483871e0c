"""What a text table holds beside its numbers, and how it spells them."""

import json
from typing import Any, NamedTuple

from pcodec.errors import FormatError

DELIMITERS = (";", "|", ",", "\t", " ")  # the last is any run of blanks
LONGEST_WORD = 255


class Notes(NamedTuple):
    delimiter: str = " "
    decimal: str = "."
    has_names: bool = False
    names_mark: str = ""  # the comment sign before them
    has_count: bool = False  # PTS's first line
    titles: list[str] = []  # noqa: RUF012 - it is never changed
    words: dict[str, list[str]] = {}  # noqa: RUF012 - that the numbers of a text column stand for

    def pack(self) -> bytes:
        unusual = {name: value for name, value in self._asdict().items() if value != self._field_defaults[name]}
        return json.dumps(unusual, separators=(",", ":")).encode() if unusual else b""

    @classmethod
    def unpack(cls, data: bytes) -> "Notes":
        try:
            notes = cls(**json.loads(data or b"{}"))
            words: list[Any] = [word for own in notes.words.values() for word in own]
            "".join([*notes.titles, *words, notes.names_mark]).encode(errors="surrogateescape")
            is_spelling = notes.delimiter in DELIMITERS and notes.decimal in (".", ",")
            if is_spelling and max(map(len, words), default=0) <= LONGEST_WORD:
                return notes
        except (ValueError, TypeError, AttributeError, RecursionError):
            pass
        raise FormatError("the file is damaged: its notes are not a text table's")
