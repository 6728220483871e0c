import dataclasses
import io

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from shapes import ellipsoid, save

import pcodec
from pcodec import container
from pcodec.container import Header, Mode, Part, Section
from pcodec.errors import FormatError

SMALL = pcodec.compress(ellipsoid())
HEADER = Header(Mode.SURFACE, 5, True, b"abcd", 2**29, 300)
SECTIONS = [Section(part, np.random.default_rng(part).bytes(50_000)) for part in Part]
LARGE = container.pack(HEADER, SECTIONS)


def reframed(content):
    return zstandard.ZstdCompressor(write_checksum=True).compress(content)


def test_a_file_is_plain_zstd_with_a_checksum_and_little_overhead():
    assert zstandard.decompress(SMALL).startswith(b"PCZ\x01")
    assert zstandard.get_frame_parameters(SMALL).has_checksum
    assert pcodec.info(save("a.pcz", SMALL))["parts"]["container"] <= 34


def test_a_large_file_round_trips_and_its_header_is_read_alone():
    assert container.unpack(io.BytesIO(LARGE)) == (HEADER, SECTIONS)
    assert container.read_header(io.BytesIO(LARGE[:60])) == (HEADER, [(part, 50_000) for part in Part])


@pytest.mark.parametrize("data", [SMALL, LARGE], ids=["one frame", "two frames"])
def test_a_file_cut_anywhere_is_refused(data):
    for length in {*range(1, min(len(data), 300)), *range(1, len(data), 997), len(data) - 1}:
        with pytest.raises(FormatError, match="cut short"):
            container.unpack(io.BytesIO(data[:length]))


def test_a_file_with_any_bit_changed_is_refused_or_means_the_same():
    expected, refused = container.unpack(io.BytesIO(SMALL)), 0
    for bit in range(8 * len(SMALL)):
        changed = bytearray(SMALL)
        changed[bit // 8] ^= 1 << bit % 8
        try:
            assert container.unpack(io.BytesIO(changed)) == expected
        except FormatError:
            refused += 1
    assert refused >= 8 * len(SMALL) - 1  # zstd's frame header has one unused bit


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"ply\nformat ascii 1.0\n", "not a .pcz"),
        (reframed(b"some other text"), "holds something else"),
        (SMALL + SMALL, "data follows"),
        (zstandard.compress(zstandard.decompress(SMALL)), "checksum"),
        (reframed(b"PCZ\x02" + bytes(20)), "version 2.*upgrade"),
        (reframed(b"PCZ\x01" + bytes(10_000_000)), "right size"),
    ],
    ids=range(7),
)
def test_other_files_are_refused_with_their_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        pcodec.decompress(data)


@pytest.mark.parametrize(
    "changes",
    [
        {"points": 2**30},
        {"points": 2**60},
        {"points": 0},
        {"points": 2**30, "codes": 2**30},
        {"codes": 2},
        {"codes": 0},
        {"quality": 0},
    ],
)
def test_impossible_counts_are_refused_before_any_work(changes):
    header, sections = container.unpack(io.BytesIO(SMALL))
    with pytest.raises(FormatError, match="damaged"):
        pcodec.decompress(container.pack(dataclasses.replace(header, **changes), sections))


@given(st.integers(0, len(zstandard.decompress(SMALL)) - 1), st.binary(min_size=1, max_size=3))
def test_wrong_contents_under_a_right_checksum_are_refused_or_give_finite_points(place, noise):
    content = zstandard.decompress(SMALL)
    try:
        cloud = pcodec.decompress(reframed(content[:place] + noise + content[place + len(noise) :]))
    except pcodec.PcodecError:
        return
    assert np.isfinite(cloud.xyz).all()
