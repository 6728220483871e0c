"""What has gone wrong for the users of other codecs and readers, each on a small input of the kind."""

import io
import struct
from pathlib import Path

import laspy
import lazrs
import numpy as np
import pytest
from samples import assert_same, las, painted, parse, pcd, pcd_records, restored, stream_of, written
from shapes import ellipsoid, files_here, gaps, save

import pcodec
from pcodec import container, formats
from pcodec.schema import bare

EXACT_MODES = [{"lossless": True}, {"precision": 0.001}]
MODES = [*EXACT_MODES, {"quality": 5}]
UTM = np.array([500000.0, 4649776.0, 200])


def through(cloud, **mode):
    return pcodec.decompress(pcodec.compress(cloud, **mode))


def types_of(cloud):
    return {name: values.dtype for name, values in cloud.fields.items()}


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_every_field_comes_back_with_its_name_and_type(mode):
    random = np.random.default_rng(0)
    fields = {f"diffuse_{name}": random.integers(256, size=300, dtype="u1") for name in ("red", "green", "blue")}
    fields |= {f"f_rest_{number}": random.random(300, "f4") for number in range(45)}
    cloud = pcodec.Cloud(ellipsoid(300), fields | {"intensity": np.arange(300, dtype="u2")})
    assert list(types_of(through(cloud, **mode)).items()) == list(types_of(cloud).items())


@pytest.mark.parametrize("name", ["a.ply", "a.pcd", "a.xyz", "a.laz", "a.npy"])
def test_map_coordinates_keep_their_precision_from_reading_to_writing(run, name):
    xyz = (ellipsoid(300, dtype="f8") + UTM).round(3)
    pcodec.write(name, xyz)
    run("compress", name, "--max-error", 0.02)
    run("decompress", "a.pcz", "-o", f"back.{name}")
    assert gaps(xyz, pcodec.read(f"back.{name}").xyz).max() <= 0.02
    assert np.allclose(parse(restored(Path(name).read_bytes(), name), name).xyz, xyz, rtol=0, atol=1e-9)


def test_order_is_kept_on_request_and_a_change_is_said(run):
    pcodec.write("a.ply", xyz := np.random.default_rng(0).permutation(ellipsoid(300)))
    assert "order changed" in run("compress", "a.ply", "--precision", 0.001).err
    assert "order changed" not in run("compress", "a.ply", "--precision", 0.001, "--keep-order", "--force").err
    assert np.abs(pcodec.read("a.pcz").xyz - xyz).max() < 0.000501


@pytest.mark.parametrize("mode", EXACT_MODES, ids=str)
def test_duplicates_are_kept(mode):
    back = through(np.repeat(np.eye(3), [1, 700, 3000], axis=0), **mode).xyz
    assert np.unique(back, axis=0, return_counts=True)[1].tolist() == [3000, 700, 1]


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_coordinates_near_the_float_limit_are_right_or_refused(mode, dtype):
    xyz = ellipsoid(300, dtype=dtype) * np.finfo(dtype).max
    try:
        back = through(xyz, **mode).xyz
    except pcodec.PcodecError:
        assert "lossless" not in mode
    else:
        assert np.array_equal(np.sort(back, axis=0), np.sort(xyz, axis=0))


def test_adjoining_tiles_share_one_grid():
    xyz = ellipsoid(600, dtype="f8") + UTM
    whole, *tiles = (through(part, precision=0.03).xyz.tolist() for part in (xyz, xyz[:250], xyz[250:]))
    assert sorted(whole) == sorted(tiles[0] + tiles[1])


def test_a_lossy_mode_says_so_and_gives_its_bound(run):
    pcodec.write("a.ply", ellipsoid(300))
    summary = run("compress", "a.ply", "--max-error", 0.125).err
    assert "lossy" in summary
    assert "0.125" in summary


def test_an_organised_cloud_keeps_its_empty_rows_or_has_them_counted(run):
    records = pcd_records(400)
    for axis in "xyz":
        records[axis][:80] = np.nan
    save("a.pcd", pcd(records, height=20))
    for mode in [{}, *EXACT_MODES]:
        back = through(pcodec.read("a.pcd"), **mode)
        assert np.isnan(back.xyz[:, 0]).tolist() == [True] * 80 + [False] * 320
        assert b"\nWIDTH 20\nHEIGHT 20\n" in written(back.stream(), "pcd")[0]
    assert run("compress", "a.pcd", "--quality", 5, "--json").records[0]["skipped_points"] == 80


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_a_pcd_with_lower_case_types_padding_and_counts_is_read(encoding):
    records = pcd_records()
    cloud = parse(pcd(records, encoding).replace(b"TYPE F F F U U I", b"TYPE f f f u u i"))
    assert (cloud.xyz == ellipsoid(6)).all()
    assert (cloud.fields["hist"] == records["hist"]).all()


def test_a_truncated_ply_fails_and_is_named(run):
    save("a.ply", written(painted().stream(), "ply")[0][:-100])
    run("compress", "a.ply").assert_refused("a.ply", "cut short")
    assert files_here() == ["a.ply"]


def test_a_colour_packed_in_a_float_is_coded_as_bytes():
    cloud = painted(2000)
    back = through(parse(written(cloud.stream(), "pcd")[0]), quality=5)
    colours = back.fields["rgb"].view(np.uint8).reshape(-1, 4)[:, 2::-1]
    assert back.fields["rgb"].dtype == np.float32
    assert np.abs(colours - (127 + 127 * back.xyz)).mean(axis=0).max() < 10


def test_counts_and_places_past_32_bits_are_read_from_headers_alone():
    data, count = las(6, 0, extra=False), 2**32 - 1
    start = int.from_bytes(data[96:100], "little")

    class Huge(io.BytesIO):
        """The header of a file of 129 GB."""

        def seek(self, place, whence=0):
            return super().seek(start + 30 * count if whence == io.SEEK_END else place)

    schema = formats.read(Huge(data[:235] + struct.pack("<QIQ", 0, 0, count) + data[255:start]), "a.las").schema
    with open("a.pcz", "wb") as file:
        container.Writer().finish(container.Header(container.Mode.LOSSLESS, bare(count, "f8")), file)
    assert schema.points.rows == pcodec.info("a.pcz")["points"] == count


@pytest.mark.parametrize("point_format", [1, 8])
def test_las_records_of_any_bits_come_back(point_format):
    assert restored(las(point_format, 300), "a.las") == las(point_format, 300)


def test_a_laz_that_lazrs_panics_on_gets_one_line_and_the_batch_goes_on(run, monkeypatch):
    data = las(compress=True)
    place = data.index(b"laszip encoded") + 52
    save("old.laz", data[:place] + b"\1" + data[place + 1 :])
    save("panic.laz", data)
    save("good.las", las())

    def panic(*_):
        raise type("PanicException", (BaseException,), {})("not implemented")

    monkeypatch.setattr(lazrs, "LasZipDecompressor", panic)
    result = run("compress", "old.laz", "panic.laz", "good.las", "--jobs", 1, "--quiet")
    old, panicked = sorted(result.err.splitlines())
    assert ("older than 2.0" in old, "lazrs says" in panicked, result.status) == (True, True, 1)
    assert Path("good.pcz").exists()


def test_a_las_header_keeps_its_version_its_stale_bounds_and_its_records():
    data = bytearray(las(1))
    data[25], data[179:227] = 0, struct.pack("<6d", *range(6))
    place = data.index(b"tree id") + 60
    data[place : place + 8] = b"minimum!"
    assert written(stream_of(restored(bytes(data), "a.laz")), "las")[0] == data


def test_copc_comes_back_as_plain_laz_with_its_other_records():
    points = laspy.read(las(7))
    points.vlrs.insert(0, laspy.VLR("copx", 1, "", bytes(160)))
    points.evlrs.insert(0, laspy.VLR("copx", 1000, "", bytes(32)))
    points.write(file := io.BytesIO(), do_compress=True, laz_backend=laspy.LazBackend.Lazrs)
    data, losses = written(stream_of(file.getvalue().replace(b"copx", b"copc")), "laz")
    back = laspy.read(data, laz_backend=laspy.LazBackend.Lazrs)
    assert (losses, b"copc" in data, [record.record_data for record in back.evlrs]) == (
        ["the COPC index"],
        False,
        [b"kept"],
    )
    assert back.points.array.tobytes() == points.points.array.tobytes()


@pytest.mark.parametrize("dtype", ["f4", "u4"])
def test_packed_colours_stay_apart_in_a_text_pcd(dtype):
    records = np.zeros(256, [*((axis, "f4") for axis in "xyz"), ("rgb", dtype)])
    records["rgb"] = (np.arange(256, dtype="u4") * 0x010101).view(dtype)
    back = restored(pcd(records, "ascii"), "a.pcd")
    assert b"DATA ascii" in back
    assert parse(back).fields["rgb"].tobytes() == records["rgb"].tobytes()


def test_an_opaque_colour_that_looks_like_nan_is_written_as_an_integer():
    colours = 0xFF900000 + np.arange(9, dtype="u4")
    data = written(pcodec.Cloud(ellipsoid(9, dtype="f8"), {"rgb": colours.view("f4")}).stream(), "pcd")[0]
    assert data.endswith(f" {colours[-1]}\n".encode())


def test_an_old_pcd_header_without_a_viewpoint_is_read():
    text = "# .PCD v.5\nVERSION .5\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 1\nHEIGHT 1\nPOINTS 1\nDATA ascii\n"
    assert parse(text + "289814.15\t4320978.61\t170.76\n").xyz.tolist() == [[289814.15, 4320978.61, 170.76]]


def test_text_gets_the_shortest_decimals_and_types_the_spellings_that_readers_take():
    text = "ply\nformat ascii 1.0\nelement vertex 1\n" + "".join(f"property float {axis}\n" for axis in "xyz")
    text += "property ushort intensity\nend_header\n-0.416726 0.1 12.5 7\n"
    assert restored(text, "a.ply").decode() == text.replace("ushort", "uint16")


def test_degrees_beside_metres_are_kept_exactly_or_given_steps_of_their_own(run):
    pcodec.write("a.csv", xyz := ellipsoid(300, (0.001, 0.001, 50), "f8") + np.array([-123.1, 44.05, 500]))
    for option, value in (("--quality", 5), ("--max-error", 0.01), ("--points", 2048), ("--precision", 0.01)):
        run("compress", "a.csv", option, value).assert_refused("a.csv", "degrees", "1e-8,1e-8,0.001")
    assert "degrees" in run("compress", "a.csv").err
    assert_same(pcodec.read("a.pcz"), pcodec.Cloud(xyz))
    assert (np.abs(through(xyz, precision=(1e-8, 1e-8, 0.001), keep_order=True).xyz - xyz) < (1e-8, 1e-8, 0.001)).all()
