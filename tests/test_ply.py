import struct

import numpy as np
import pytest
from samples import XYZ, parse, restored
from shapes import CUBE_CORNERS, ellipsoid, files_here, save

import pcodec
from pcodec.errors import CloudError, FormatError

HEADER = "ply\nformat {} 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n{}end_header\n"
TEXT = HEADER.format("ascii", "") + "1 2 3\n4.5 -5 6\n7 8 2.5e-1\n"
FACES = "element face 2\nproperty list uchar int vertex_indices\nproperty uchar flag\n"


def binary(order="<", extra="", tail=b""):
    name = "binary_little_endian" if order == "<" else "binary_big_endian"
    return HEADER.format(name, extra).encode() + np.array(XYZ, f"{order}f4").tobytes() + tail


def mixed_faces(order):
    return binary(order, FACES, struct.pack(f"{order}B3iB B4iB", 3, 0, 1, 2, 9, 4, 2, 1, 0, 1, 9))


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("\n", " \n\n").encode(),
        TEXT.replace(" ", "\t").encode(),
        TEXT.upper().encode(),
        TEXT.rstrip().encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.replace("property ", "property\xa0").replace(" z", " z\0").encode(),
        TEXT.replace("element", "comment no end_header, café\nMade by hand\nelement").encode("latin-1"),
        TEXT.replace("float", "float32").encode(),
        binary("<"),
        binary(">"),
        binary("<", tail=b"\n"),
        binary("<").replace(b"\n", b"\r\n", 7),
        binary("<", "element face 0\nproperty list uchar int vertex_indices\nelement nothing 5\n"),
    ],
)
def test_files_as_people_save_them_give_the_same_points(data):
    cloud = parse(data)
    assert cloud.xyz.tolist() == XYZ
    assert (cloud.xyz.dtype, cloud.fields, cloud.triangles) == (np.float32, {}, None)


def test_a_binary_body_may_begin_with_a_line_end():
    values = np.frombuffer(b"\n\r\x80?" * 9, "<f4").reshape(3, 3)
    assert (parse(HEADER.format("binary_little_endian", "").encode() + values.tobytes()).xyz == values).all()


@pytest.mark.parametrize(
    "data",
    [mixed_faces("<"), mixed_faces(">"), (TEXT.replace("end_", FACES + "end_") + "3 0 1 2 9\n4 2 1 0 1 9\n").encode()],
)
def test_polygons_of_mixed_sizes_become_triangles(data):
    assert parse(data).triangles.tolist() == [[0, 1, 2], [2, 1, 0], [2, 0, 1]]


def test_lists_in_vertices_and_elements_before_them_do_not_shift_the_points():
    text = "ply\nformat ascii 1.0\nelement camera 1\nproperty float f\nelement vertex 2\nproperty float z\n"
    text += "property list uchar int seen\nproperty float x\nproperty float y\nend_header\n35\n3 0 1 2\n6 2 7 8 4 5\n"
    cloud = parse(text.encode())
    assert cloud.xyz.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert [row.tolist() for row in cloud.fields["seen"]] == [[], [7, 8]]


def test_map_coordinates_in_text_keep_their_digits_though_declared_float():
    text = HEADER.format("ascii", "") + "500000.01 4649776.22 3\n500001.02 4649777.23 4\n500002.03 4649778.24 5\n"
    assert parse(text.encode()).xyz[0].tolist() == [500000.01, 4649776.22, 3]


def test_large_integer_coordinates_stay_exact():
    text = HEADER.format("ascii", "").replace("float", "int") + "2000000001 2 3\n" * 3
    assert parse(text.encode()).xyz[0, 0] == 2000000001
    with pytest.raises(CloudError, match="no float holds"):
        parse(HEADER.format("binary_little_endian", "").replace("float", "int64").encode() + b"\1" * 72)


@pytest.mark.parametrize("position", ["f4", "f8"])
@pytest.mark.parametrize("kind", ["i1", "u1", "i2", "u2", ">i4", "u4", "f4", "f8"])
def test_written_clouds_read_back_the_same(position, kind):
    xyz, values = ellipsoid(50, dtype=position), np.arange(50).astype(kind)
    pcodec.write("a.PLY", pcodec.Cloud(xyz, {"Höhe": values}, np.array([[0, 1, 49]])))
    cloud = pcodec.read("a.PLY")
    assert cloud.xyz.tobytes() == xyz.tobytes()
    assert cloud.fields["Höhe"].dtype == np.dtype(kind).newbyteorder("=")
    assert (cloud.fields["Höhe"] == values).all()
    assert cloud.triangles.tolist() == [[0, 1, 49]]


@pytest.mark.parametrize("name", ["x", ""])
def test_a_field_needs_a_name_of_its_own(name):
    with pytest.raises(CloudError, match="cannot hold"):
        pcodec.write("a.ply", pcodec.Cloud(ellipsoid(4), {name: np.zeros(4)}))
    assert files_here() == []


def test_a_field_name_cannot_break_the_header():
    pcodec.write("a.ply", pcodec.Cloud(ellipsoid(4), {"two words": np.zeros(4), "a\nend_header": np.ones(4)}))
    assert list(pcodec.read("a.ply").fields) == ["two_words", "a_end_header"]


def test_comments_and_other_elements_come_back_and_text_stays_text():
    text = TEXT.replace("element", "comment café\nobj_info 7\nelement").replace("end_", FACES + "end_")
    text = (
        text.replace("1 2 3\n4.5 -5 6\n7 8 2.5e-1", "1.5 -0.0 3.25\n4.5 -5.5 nan\n0.1 1e-7 -inf")
        + "3 0 1 2 9\n4 2 1 0 1 9\n"
    )
    assert restored(text, "a.ply").decode() == text


@pytest.mark.parametrize("order", "<>")
def test_a_binary_file_comes_back_byte_for_byte(order):
    assert restored(mixed_faces(order), "a.ply") == mixed_faces(order)


def test_a_files_own_long_integers_stay_as_they_are():
    data = HEADER.format("binary_little_endian", "property int64 t\n").encode() + bytes(range(60))
    assert restored(data, "a.ply") == data


def test_only_a_mesh_of_few_vertices_stands_for_its_surface():
    triangles = np.array([[0, 1, 2]])
    for xyz, sampled in ((np.array(CUBE_CORNERS), 2048), (ellipsoid(2049), 2049)):
        pcodec.write("a.ply", pcodec.Cloud(xyz, triangles=triangles))
        cloud = pcodec.read("a.ply")
        assert cloud.is_surface == (len(xyz) == 8)
        assert len(cloud.source_points()) == sampled


@pytest.mark.parametrize("data", [binary(), mixed_faces("<")])
def test_a_file_cut_anywhere_is_refused(data):
    for length in range(len(data)):
        with pytest.raises(FormatError):
            parse(data[:length])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("7 8 2.5e-1\n", "7 8\n", "cut short"),
        ("vertex 3", "vertex 999999999999", "cut short"),
        ("vertex 3", "vertex 2", "more data"),
        ("vertex 3", "vertex -3", "not valid"),
        ("4.5", "4,5", "'4,5' is not a number"),
        ("float z", "quad z", "not valid"),
        ("float z", "float y", "twice"),
        ("float z", "float w", "x, y and z"),
        ("float x", "uchar x", "4.5, which is not a whole uint8"),
        ("format ascii 1.0\n", "", "no format"),
    ],
)
def test_broken_files_are_named_with_their_cause(old, new, cause):
    with pytest.raises(FormatError, match=f"^bad.ply: .*{cause}"):
        pcodec.read(save("bad.ply", TEXT.replace(old, new)))
