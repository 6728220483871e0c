"""LAS and LAZ. The header, the VLRs and all that follows the points are kept as the bytes they are."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import lazrs
import numpy as np
from numpy.typing import NDArray

from pcodec.errors import CloudError, FormatError
from pcodec.formats import format_of, parsing
from pcodec.formats.las_header import AXES, Header, Tally
from pcodec.formats.las_new import as_las
from pcodec.formats.las_records import Records
from pcodec.schema import Field, Schema, Table
from pcodec.stream import CHUNK_BYTES, Chunk, Stream, chunk_rows, length

TRAILER = Field("byte", np.dtype(np.uint8))
EVLR = struct.Struct("<2x16sHQ32x")
CHUNKED_COMPRESSORS = (2, 3)
WAVEFORM_FORMATS = (9, 10)
LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}  # of a LAZ chunk, by point format


def read(file: BinaryIO, name: str) -> Stream:
    size = parsing.bytes_left(file)
    header = Header.read(file)
    if not np.isfinite(header.scaling).all() or (header.count and not all(header.scaling.scales)):
        raise FormatError("the LAS header is damaged: a scale is zero, or a scale or an offset is not finite")
    records, start = Records(header), file.tell()
    if header.laszip is None:
        points = parsing.records_of(file, records.dtype, header.count)
        end = start + header.count * records.dtype.itemsize
    else:
        points = _decompressed(file, header, records)
        end = min((place for place in header.trailer_places if place > start), default=size)
    spans = _trailer_spans(file, header, end, size)
    file.seek(start)
    tables = [Table("vertex", header.count, records.fields)]
    tables += [Table("EVLR", sum(map(len, spans)), (TRAILER,))] * any(spans)
    format = "las" if header.laszip is None else "laz"
    schema = Schema(tuple(tables), 0, AXES, format, notes=header.notes(end), scaling=header.scaling)

    def chunks() -> Iterator[Chunk]:
        yield from (Chunk(0, records.unpack(part)) for part in points)
        for span in filter(None, spans):
            file.seek(span.start)
            yield from (Chunk(1, {TRAILER.name: part}) for part in parsing.records_of(file, TRAILER.dtype, len(span)))

    return Stream(schema, chunks(), ["the COPC index"] * header.is_copc)


def write(file: BinaryIO, stream: Stream, name: str) -> None:
    stream = as_las(stream)
    header = Header.of_notes(stream.schema.notes)
    records, tally, compressor, end = Records(header), Tally(), None, None
    if format_of(name) == "laz":
        vlr = lazrs.LazVlr.new_for_compression(header.point_format, records.extra_bytes)
        header.laszip = bytes(vlr.record_data())
    file.write(header.packed(0))
    if header.laszip:
        compressor = lazrs.LasZipCompressor(file, vlr)
        compressor.reserve_offset_to_chunk_table()

    def end_points() -> int:
        if compressor:
            compressor.done()
        return file.seek(0, 2)

    for table, rows in stream.chunks:
        if table:
            end = end or end_points()
            file.write(rows[TRAILER.name].tobytes())
        elif length(rows):
            tally.add(rows)
            data = records.pack(rows).view(np.uint8).data
            if compressor and header.point_format in WAVEFORM_FORMATS:
                _require_intact(vlr, data)
            (compressor.compress_many if compressor else file.write)(data)
    end = end or end_points()
    if stream.schema.encoding or (header.count, header.scaling) != (tally.count, stream.schema.scaling):
        header.describe(tally, stream.schema.scaling or header.scaling)
    file.seek(0)
    file.write(header.packed(end))
    file.seek(0, 2)


def metadata(notes: bytes) -> list[str]:
    return Header.of_notes(notes).pieces()


def _require_intact(vlr: Any, data: memoryview) -> None:
    """lazrs 0.8 garbles wave packets where the points come from several scanner channels."""
    with _laz_errors():
        packed, back = lazrs.compress_points(vlr, data, False), bytearray(len(data))
        lazrs.decompress_points(packed, vlr.record_data(), back, False)
    if back != data:
        raise CloudError("lazrs would change these points' wave packets; write them as .las")


def _decompressed(file: BinaryIO, header: Header, records: Records) -> Iterator[NDArray[Any]]:
    laszip, start, dtype = header.laszip or b"", file.tell(), records.dtype
    if int.from_bytes(laszip[:2], "little") not in CHUNKED_COMPRESSORS:
        raise FormatError(
            "the file was made by a LASzip older than 2.0, which lazrs cannot read; convert it with laszip"
        )
    if not header.count:
        return
    end = _checked_chunk_table(file, header.count)
    if header.point_format in LAYERS:
        _check_layers(file, header, range(start + 8, end), records.extra_bytes)
    file.seek(start)
    with _laz_errors():
        if lazrs.LazVlr(laszip).item_size() != dtype.itemsize:
            raise FormatError("the file is damaged: its LASzip record does not match its points")
        decompressor = lazrs.LasZipDecompressor(file, laszip)
    for first in range(0, header.count, size := chunk_rows(dtype.itemsize)):
        memory = np.empty(min(size, header.count - first) * dtype.itemsize, np.uint8)
        with _laz_errors():
            decompressor.decompress_many(memory.data)
        yield memory.view(dtype)


def _checked_chunk_table(file: BinaryIO, count: int) -> int:
    """Its place. lazrs reserves memory for as many chunks as it claims, and aborts the process if there is none."""
    start, left = file.tell(), parsing.bytes_left(file)
    place = int.from_bytes(file.read(8), "little", signed=True)
    if place == -1:  # a writer that could not seek put it last
        file.seek(-8, 2)
        place = int.from_bytes(file.read(8), "little", signed=True)
    if not start <= place <= start + left - 8:
        raise FormatError("the file is cut short or damaged: its table of LAZ chunks is missing")
    file.seek(place + 4)
    if int.from_bytes(file.read(4), "little") > min(count + CHUNK_BYTES, left):
        raise FormatError("the file is damaged: its table of LAZ chunks is impossible")
    return place


def _check_layers(file: BinaryIO, header: Header, span: range, extra_bytes: int) -> None:
    """It also reserves what each layer claims. A chunk has a plain point, its count, the layers' sizes, and those."""
    sizes = struct.Struct(f"<{header['record_bytes']}x{1 + LAYERS[header.point_format] + extra_bytes}I")
    place, left = span.start, header.count
    while left > 0:
        file.seek(place)
        count, *layers = sizes.unpack(file.read(sizes.size).ljust(sizes.size))
        place, left = place + sizes.size + sum(layers), left - count
        if place > span.stop:
            raise FormatError("the file is damaged: a LAZ chunk reaches past the points")


@contextmanager
def _laz_errors() -> Iterator[None]:
    try:
        yield
    except BaseException as error:  # a panic in Rust is no Exception, and its class cannot be imported
        if isinstance(error, lazrs.LazrsError) or type(error).__name__ == "PanicException":
            raise FormatError(f"the file is damaged or cut short: lazrs says {str(error)[:200]!r}") from None
        raise


def _trailer_spans(file: BinaryIO, header: Header, start: int, size: int) -> list[range]:
    """The bytes after the points, but for COPC's index, which would point into chunks that no longer exist."""
    spans, place = [], header.trailer_places[1]
    for _ in range(header.extended_records):
        file.seek(min(place, size))
        head = file.read(EVLR.size)
        if len(head) < EVLR.size or place < start or (end := place + EVLR.size + EVLR.unpack(head)[2]) > size:
            raise FormatError("the file is cut short or damaged: an EVLR lies outside it")
        if header.is_copc and head[2:].startswith(b"copc\0"):
            spans.append(range(start, place))
            start, header.extended_records = end, header.extended_records - 1
        place = end
    return [*spans, range(start, size)]
