"""What the readers share: numbers from text, and records from a file."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse
from typing import Any, BinaryIO

import numpy as np
import orjson
from numpy.typing import NDArray

from pcodec.arrays import Floats, Integers
from pcodec.errors import FormatError
from pcodec.roles import is_packed_colour
from pcodec.schema import Field, Table, axes_among
from pcodec.spool import read_records
from pcodec.stream import CHUNK_BYTES, Lists, Rows, chunk_rows

LONGEST_LINE = 2**24
HARMLESS = 1e-6  # of a column's extent


def numbers(text: bytes | str) -> Floats:
    """Every number in text that holds nothing else."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    if not data.strip():
        return np.empty(0)
    with suppress(ValueError):
        return _as_json(data)
    try:
        return np.fromstring(data, sep=" ")
    except ValueError:
        words = data.decode(errors="replace").split()
        raise FormatError(f"{quoted(next(filterfalse(is_number, words), data))} is not a number") from None


def _as_json(text: bytes) -> Floats:
    """orjson parses three times as fast as numpy does, but takes fewer spellings, and reads -0 as 0."""
    listed = np.frombuffer(b"[" + text + b" ", np.uint8).copy()
    ends = _word_ends(listed[1:]) + 2
    if text.translate(None, b"0123456789+-.eE \t\r\n") or not len(ends):
        raise ValueError
    listed[ends], listed[ends[-1]] = ord(","), ord("]")
    values = np.fromiter(orjson.loads(listed.data), np.float64, len(ends))
    values[(values == 0) & (listed[ends - 2] == ord("-")) & (listed[ends - 3] | 32 != ord("e"))] = -0.0
    return values


def _word_ends(characters: NDArray[np.uint8]) -> Integers:
    is_blank = characters <= ord(" ")
    return np.flatnonzero(is_blank[1:] > is_blank[:-1])


def words_in_lines(text: bytes) -> Integers:
    """How many each line has."""
    characters = np.frombuffer(text + b"\n", np.uint8)
    return np.diff(np.searchsorted(_word_ends(characters), np.flatnonzero(characters == ord("\n"))), prepend=0)


def is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return word.isascii() and "_" not in word


def quoted(text: bytes | str) -> str:
    return repr(text[:40] if isinstance(text, str) else text[:40].decode(errors="replace"))


def text_pieces(file: BinaryIO) -> Iterator[str]:
    """The rest of a file in pieces of whole lines, each of which ends in a line feed."""
    text = io.TextIOWrapper(file, "utf-8-sig", "surrogateescape")
    try:
        while piece := text.read(CHUNK_BYTES):
            rest = text.readline(LONGEST_LINE)
            if len(rest) == LONGEST_LINE:
                raise FormatError(f"a line is longer than the limit of {LONGEST_LINE:,} characters")
            yield (piece + rest).removesuffix("\n") + "\n"
    finally:
        if not file.closed:
            text.detach()


def plain_table(text: str, record: np.dtype[Any], delimiter: str = " ") -> NDArray[Any]:
    """A record of 8-byte numbers for each line that is not empty, or else a ValueError."""
    if not text.strip():
        return np.empty(0, record)
    is_tight = delimiter == " " or not any(blank in text for blank in {" ", "\t"} - {delimiter})
    if is_tight and all(record[name].base.kind == "f" for name in record.names or ()):
        data, width = text.replace(delimiter, " ").encode(errors="replace"), record.itemsize // 8
        sizes = words_in_lines(data)
        is_full = delimiter == " " or text.count(delimiter) == np.count_nonzero(sizes) * (width - 1)
        if is_full and (sizes[sizes > 0] == width).all():
            with suppress(ValueError):
                return _as_json(data).view(record)
    return np.loadtxt(text.split("\n"), record, None, None if delimiter == " " else delimiter, ndmin=1, quotechar='"')


def table_of(lines: list[str], record: np.dtype[Any]) -> NDArray[Any]:
    """A record for each line. The lines are not blank."""
    try:
        return plain_table("\n".join(lines), record)
    except ValueError as error:
        width, cause = record.itemsize // 8, str(error).partition(" at row")[0]
    for line in lines:
        words = line.split()
        if len(words) != width:
            raise FormatError(f"the line {quoted(line)} has {len(words)} values, not {width}: is it cut short?")
        for word in words:
            if not is_number(word):
                raise FormatError(f"{quoted(word)} is not a number")
    raise FormatError(cause)


def whole(values: NDArray[Any], dtype: type | np.dtype[Any], what: str) -> NDArray[Any]:
    """Numbers from text as integers, or an error if that would change one."""
    with np.errstate(invalid="ignore"):
        converted = values.astype(dtype)
    changed = (converted != values) | (values.dtype.kind == "f") & (np.abs(values) >= 2**53)
    if changed.any():
        raise FormatError(
            f"{what} holds {values[changed].flat[0]:g}, which is not a whole {converted.dtype} that text can give"
        )
    return converted


def as_declared(field: Field, values: Any) -> Any:
    """Numbers from text in the field's own type."""
    if isinstance(values, Lists):
        return Lists(values.sizes, as_declared(field, values.values))
    if field.dtype.kind != "f":
        return whole(values, field.dtype, f"the field {field.name!r}")
    with np.errstate(over="ignore"):
        return values.astype(field.dtype)


def widened(table: Table, parts: Iterable[Rows]) -> Table:
    """Text that is declared `float` may hold map coordinates, which a float would coarsen."""
    narrow = {field.name for field in table.fields if field.dtype == np.float32 and not is_packed_colour(field)}
    wide = {name for rows in parts for name in narrow if not isinstance(rows[name], Lists) and _is_wider(rows[name])}
    axes = narrow & {*(axes_among(table.fields) or ())}
    wide |= axes if wide & axes else set()
    fields = (
        field._replace(dtype=np.dtype("f8"), widened=True) if field.name in wide else field for field in table.fields
    )
    return table._replace(fields=tuple(fields))


def coarsened(values: NDArray[Any], share: float = HARMLESS) -> NDArray[Any]:
    """The values that a float32 would move by a telling share of their extent."""
    values = values[np.isfinite(values)]
    with np.errstate(over="ignore"):
        return values[np.abs(values - values.astype(np.float32)) > share * np.ptp(values)] if len(values) else values


def _is_wider(written: NDArray[Any]) -> bool:
    """Whether the text is more than a float32 that was printed to some number of digits."""
    written = coarsened(written)
    with np.errstate(all="ignore"):
        for digits in range(6, 17):
            last_digit = 10 ** (np.floor(np.log10(np.abs(written))) + 1 - digits)
            printed = np.rint(written.astype(np.float32) / last_digit) * last_digit
            written = written[~(np.abs(printed - written) <= 2e-15 * np.abs(written))]
    return bool(len(written))


def records_of(file: BinaryIO, record: np.dtype[Any], count: int) -> Iterator[NDArray[Any]]:
    """So many records from here on. A file that lacks them is refused at once."""
    require_bytes(file, count * record.itemsize, count)

    def chunks(size: int) -> Iterator[NDArray[Any]]:
        for start in range(0, count, size):
            records = read_records(file, record, min(size, count - start))
            if len(records) < min(size, count - start):
                raise FormatError("the file was cut short while it was read")
            yield records

    return chunks(chunk_rows(record.itemsize))


def require_bytes(file: BinaryIO, size: int, count: int) -> None:
    if bytes_left(file) < size:
        raise FormatError(f"the file is cut short: its header promises {count:,} points")


def bytes_left(file: BinaryIO) -> int:
    here, end = file.tell(), file.seek(0, io.SEEK_END)
    return end - file.seek(here)


def expect_end(file: BinaryIO) -> None:
    """Writers pad their files with blanks or zeros."""
    while piece := file.read(CHUNK_BYTES):
        if piece.strip(b"\0 \t\r\n"):
            raise FormatError("the file holds more data than its header describes")
