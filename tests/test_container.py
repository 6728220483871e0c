import io
import struct
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import zstandard
from exact_samples import digest, golden_files
from hypothesis import given
from hypothesis import strategies as st
from shapes import ellipsoid, save

import pcodec
from pcodec import varints
from pcodec.container import MOST_BLOCK_ROWS, Block, Header, Kind, Mode, Part, Reader, Writer
from pcodec.errors import FormatError
from pcodec.schema import MOST_COLUMNS, Field, bare
from pcodec.varints import Cursor, sized, unsigned

SMALL, FRAMES = golden_files()["plain"], golden_files()["frames"]
HEADER = Header(Mode.LOSSLESS, bare(3, "f4"), keeps_order=True)
BLOCKS = [Block(Kind.ROWS, 1, {Part(part): np.random.default_rng(part).bytes(50_000)}) for part in range(3)]


def packed(header, blocks):
    writer, file = Writer(), io.BytesIO()
    for block in blocks:
        writer.add(block)
    assert writer.finish(header, file) == file.tell()
    return file.getvalue()


def unpacked(data):
    reader = Reader(io.BytesIO(data))
    return reader.header, [*reader.blocks()]


def framed(content):
    return zstandard.ZstdCompressor(write_checksum=True).compress(content)


def refusal_and_peak(data):
    tracemalloc.start()
    try:
        with pytest.raises(FormatError) as refusal:
            pcodec.decompress(data)
        return str(refusal.value), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@given(st.lists(st.integers(-(2**63), 2**63 - 1)))
def test_varints_round_trip(numbers):
    cursor = Cursor(varints.signed(*numbers) + unsigned(*map(abs, numbers)))
    assert [cursor.signed() for _ in numbers] == numbers
    assert [cursor.unsigned() for _ in numbers] == [*map(abs, numbers)]
    cursor.expect_end()


@pytest.mark.parametrize(
    "header",
    [
        HEADER,
        Header(Mode.PRECISION, bare(2**32, "f8", "pcd"), octree=b"tree", steps=(0.1, 1e-8, 3.0), is_partial=True),
        Header(Mode.SURFACE, bare(9000, "f4"), 5, b"code", b"tree", b"fill", 3, 8000, 0.25, by_max_error=True),
        Header(Mode.POINTS, bare(2048, "f4", "ply"), 9, b"code", codes=1, capsule_points=2048),
    ],
    ids=lambda header: header.mode.name,
)
@pytest.mark.parametrize("blocks", [[], BLOCKS[:1], BLOCKS], ids=["no block", "one frame", "four frames"])
def test_a_header_and_its_blocks_round_trip(header, blocks):
    assert unpacked(packed(header, blocks)) == (header, blocks)


def test_a_file_is_plain_zstd_with_checksums():
    data, frames = packed(HEADER, BLOCKS), []
    while data:
        assert zstandard.get_frame_parameters(data).has_checksum
        frame = zstandard.ZstdDecompressor().decompressobj()
        frames.append(frame.decompress(data))
        data = frame.unused_data
    assert frames[0].startswith(b"PCZ\x01")
    assert frames[1:] == [block.pack() for block in BLOCKS]


def test_a_one_code_file_has_about_40_bytes_of_overhead():
    assert pcodec.info(save("a.pcz", pcodec.compress(ellipsoid(), points=2048)))["parts"]["container"] <= 40


def test_the_header_of_a_large_file_is_read_alone():
    figures = pcodec.info(save("a.pcz", packed(HEADER, BLOCKS)[:80]))
    assert (figures["mode"], figures["points"], figures["parts"]["shapes"]) == ("lossless", 3, 50_000)


@pytest.mark.parametrize("data", [SMALL, FRAMES], ids=["one frame", "several"])
def test_a_file_cut_anywhere_is_refused(data):
    for length in range(1, len(data)):
        with pytest.raises(FormatError, match="cut short"):
            unpacked(data[:length])


@pytest.mark.parametrize("data", [SMALL, FRAMES], ids=["one frame", "several"])
def test_a_file_with_any_bit_changed_is_refused_or_means_the_same(data):
    expected, refused = unpacked(data), 0
    for bit in range(8 * len(data)):
        changed = bytearray(data)
        changed[bit // 8] ^= 1 << bit % 8
        try:
            assert unpacked(changed) == expected
        except FormatError:
            refused += 1
    assert refused > 0.99 * 8 * len(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"ply\nformat ascii 1.0\n", "not a .pcz"),
        (framed(b"some other text"), "holds something else"),
        (SMALL + SMALL, "data follows"),
        (FRAMES + b"\0", "data follows"),
        (zstandard.compress(zstandard.decompress(SMALL)), "checksum"),
        (framed(b"PCZ\x02" + bytes(20)), "version 2.*upgrade"),
        (framed(b"PCZ\x01\x04" + bytes(20)), "mode.*upgrade"),
        (packed(HEADER, [Block(9, 3, {})]), "coder.*upgrade"),
        (packed(HEADER, [Block(Kind.TREE, 3, {})]), "not of the file's mode"),
        (packed(HEADER, [Block(Kind.ROWS, 0, {})]), "empty"),
        (packed(HEADER, [Block(Kind.ROWS, MOST_BLOCK_ROWS + 1, {})]), "impossible"),
        (packed(replace(HEADER, quality=5), []), "impossible"),
        (packed(replace(HEADER, mode=Mode.PRECISION, steps=(1, 0, 1)), []), "impossible"),
        (packed(replace(HEADER, mode=Mode.PRECISION, steps=(1, np.nan, 1)), []), "impossible"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_with_their_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        pcodec.decompress(data)


@pytest.mark.parametrize("more", [-1, 1, 2**31])
def test_blocks_must_hold_the_rows_that_the_header_counts(more):
    header, blocks = unpacked(FRAMES)
    schema = header.schema.with_points(rows=header.schema.points.rows + more)
    with pytest.raises(FormatError, match="header counts"):
        digest(packed(replace(header, schema=schema), blocks))
    with pytest.raises(FormatError, match="header counts"):
        digest(packed(header, blocks[:-1] if more < 0 else [*blocks, blocks[0]]))


def test_a_frame_that_holds_far_more_than_it_states_is_refused_in_bounded_memory():
    head = zstandard.FRAME_HEADER + bytes([0x84, 7 << 3]) + struct.pack("<I", 2**20)  # a window of 128 KiB
    zeros = (2**17 << 3 | 2).to_bytes(3, "little") + b"\0"  # a block of as many
    cause, peak = refusal_and_peak(head + zeros * 20_000)
    assert "damaged" in cause
    assert peak < 2**28


def test_a_block_of_too_many_values_is_refused_before_any_is_made():
    schema = bare(MOST_BLOCK_ROWS, "f4")
    lists = [Field(f"list{number}", np.dtype("f8"), lengths=np.dtype("i4")) for number in range(5)]
    for fields, head in ([Field("wide", np.dtype("f8"), (999,))], b""), (lists, unsigned(*[16] * 5)):
        header = replace(HEADER, schema=schema.with_points(fields=(*schema.points.fields, *fields)))
        block = Block(Kind.ROWS, MOST_BLOCK_ROWS, {Part.FIELDS: bytes(4) + head})
        cause, peak = refusal_and_peak(packed(header, [block]))
        assert "too many values" in cause
        assert peak < 2**22


def test_a_header_of_too_many_fields_is_refused_before_they_are_all_read():
    table = sized(b"t") + unsigned(0, MOST_COLUMNS) + (sized(b"f") + unsigned(0)) * MOST_COLUMNS
    cause, peak = refusal_and_peak(framed(b"PCZ\x01" + unsigned(Mode.LOSSLESS, 0, 2, 100) + table * 100))
    assert "damaged" in cause
    assert peak < 2**27
