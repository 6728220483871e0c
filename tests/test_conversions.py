"""Any cloud in any format, for pcodec's readers and for Open3D's."""

import dataclasses
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import las, one_of_each, painted, parse, pcd, pcd_records, stream_of, written
from shapes import box_off, ellipsoid, save

import pcodec
from pcodec.formats import WRITABLE
from pcodec.inspection.appearance import Appearance
from pcodec.inspection.equality import first_difference

SCRAPS = [b"\0", b"\xff\xff\xff\x7f", b"\n", b" ", b"-1", b"nan", b"1e999", b"9" * 20, b",", b'"', b"#", b""]


@pytest.mark.parametrize("source", ["ply", "pcd", "las", "csv"])
@pytest.mark.parametrize("target", WRITABLE)
def test_colours_normals_and_intensity_are_mapped_and_what_is_left_out_is_named(source, target):
    cloud = painted()
    data, losses = written(stream_of(written(cloud.stream(), source)[0], f"a.{source}"), target)
    back = parse(data, f"a.{target}")
    look, original = Appearance.of(back), Appearance.of(cloud)
    assert np.allclose(back.xyz, cloud.xyz, atol=1e-7)
    if target == "npy":
        assert "the fields' names" in losses
        return
    assert (back.fields["intensity"] == cloud.fields["intensity"]).all()
    for own, expected, name in ((look.colours, original.colours, "red"), (look.normals, original.normals, "nx")):
        assert f"the field {name}" in losses if own is None else np.allclose(own, expected)
    assert "the field label" in losses or (back.fields["label"] == cloud.fields["label"]).all()


@pytest.mark.parametrize("format", [format for format in WRITABLE if format != "bin"])
def test_an_empty_cloud_can_be_written_and_read(format):
    assert len(parse(written(pcodec.Cloud(np.empty((0, 3))).stream(), format)[0], f"a.{format}")) == 0


def test_faces_rows_and_headers_that_a_format_lacks_are_named():
    assert written(stream_of(box_off()), "pcd")[1] == ["the face elements"]
    assert written(stream_of(pcd(pcd_records(), height=2)), "ply")[1] == ["the rows and columns", "the PCD header"]
    assert {"the LAS header", "the low 8 bits of the colours"} <= {*written(stream_of(las(2)), "ply")[1]}


def test_integers_of_64_bits_survive_in_ply():
    times = np.array([1700000000000000001, -5], np.int64)
    fields = parse(written(pcodec.Cloud(np.eye(3)[:2], {"t": times, "n": np.arange(2)}).stream(), "ply")[0]).fields
    assert (fields["t_high"].astype(np.int64) << 32 | fields["t_low"]).tolist() == times.tolist()
    assert fields["n"].dtype == np.int32


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("format", "encoding"),
    [
        ("ply", ""),
        ("ply", "ascii"),
        ("ply", "big"),
        ("pcd", ""),
        ("pcd", "ascii"),
        ("pcd", "binary_compressed"),
        ("pts", ""),
        ("xyz", ""),
    ],
)
def test_open3d_reads_what_is_written(format, encoding, dtype):
    open3d, cloud = pytest.importorskip("open3d", exc_type=ImportError), painted(dtype=dtype)
    stream = stream_of(written(cloud.stream(), format)[0], f"a.{format}")
    if dtype == "f4" or format != "pcd":  # its doubles are written as text, since Open3D reads no others
        stream.schema = dataclasses.replace(stream.schema, encoding=encoding)
    theirs = open3d.io.read_point_cloud(str(save(f"a.{format}", written(stream, format)[0])))
    look = Appearance.of(cloud)
    assert np.allclose(theirs.points, look.points, atol=1e-7)
    assert format == "xyz" or np.allclose(theirs.colors, look.colours)
    assert format in ("xyz", "pts") or np.allclose(theirs.normals, look.normals)


def test_open3d_reads_faces_and_its_own_files_are_read():
    open3d = pytest.importorskip("open3d", exc_type=ImportError)
    pcodec.write("a.ply", mesh := parse(box_off()))
    assert np.array_equal(open3d.io.read_triangle_mesh("a.ply").triangles, mesh.triangles)
    theirs = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(ellipsoid(99, dtype="f8")))
    theirs.paint_uniform_color((1, 0.6, 0.2))
    for name, options in (
        ("b.ply", {}),
        ("b.pcd", {"compressed": True}),
        ("c.pcd", {"write_ascii": True}),
        ("b.pts", {}),
        ("b.xyzrgb", {}),
    ):
        open3d.io.write_point_cloud(name, theirs, **options)
        look = Appearance.of(pcodec.read(name))
        assert np.allclose(look.points, ellipsoid(99), atol=1e-6)
        assert np.allclose(look.colours, (1, 0.6, 0.2)), name


@pytest.mark.parametrize("name", one_of_each())
def test_each_kind_of_file_goes_through_lossless_and_is_proved_equal(run, name):
    save(name, one_of_each()[name])
    assert run("compress", name, "--lossless", "-o", "a.pcz").status == 0
    assert run("compare", "--exact", name, "a.pcz").status == 0
    (record,) = run("decompress", "a.pcz", "-o", "back/", "--json").records
    assert name.endswith(".ptx") or run("compare", "--exact", name, record["output"]).status == 0


@pytest.mark.parametrize("name", one_of_each())
@settings(max_examples=60)
@given(st.floats(0, 1), st.sampled_from(SCRAPS) | st.binary(max_size=3), st.integers(0, 4), st.sampled_from(WRITABLE))
def test_a_mangled_file_is_refused_in_one_line_or_read_and_kept(name, share, scrap, removed, target):
    data = one_of_each()[name]
    place = int(share * len(data))
    data = data[:place] + scrap + data[place + (len(scrap) if removed == 4 else removed) :]
    with warnings.catch_warnings(action="error"):
        try:
            format = parse(data, name).origin.schema.format
            own, losses = written(stream_of(data, name), format)
            written(stream_of(data, name), target)
        except pcodec.PcodecError as error:
            assert "\n" not in str(error)  # noqa: PT017 - either outcome is allowed
            return
    difference = first_difference(stream_of(data, name), stream_of(own, f"a.{format}"))
    assert difference is None or "the rows and columns" in losses
