"""The formats that are only read, beside OFF: OBJ, STL, glTF, PTX and E57."""

import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh
from samples import OBJ, PTX, box, parse, stream_of
from shapes import CUBE_CORNERS, box_off, ellipsoid, save

import pcodec
from pcodec.errors import FormatError


@pytest.mark.parametrize(
    "text",
    [
        OBJ,
        "\ufeff" + OBJ.replace("\n", " # a remark\r\n"),
        OBJ.replace(" ", "\t").replace("v", "  v").rstrip(),
        OBJ.replace("f 1 2 4 3", "f 1/1 2/1 \\\n 4/2 3/2"),
        OBJ.replace("f 1 2 4 3", "f -8 -7 -5 -6"),
    ],
)
def test_obj_files_as_people_save_them_give_the_same_mesh(text):
    cloud = parse(text, "a.obj")
    assert cloud.xyz.tolist() == np.array(CUBE_CORNERS).tolist()
    assert cloud.triangles.tolist() == parse(box_off()).triangles.tolist()


def test_obj_counts_back_from_each_face_and_keeps_colours_and_normals():
    part = "v 0 0 0 1 0 0.5\nv 1 0 0 1 0 0.5\nv 0 1 0 1 0 0.5\nvn 0 0 {}\nf -3//-1 -2//-1 -1//-1\n"
    cloud = parse(part.format(1) + part.format(-1), "a.obj")
    assert cloud.triangles.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (cloud.fields["nz"].tolist(), cloud.fields["blue"][0]) == ([1, 1, 1, -1, -1, -1], 0.5)


def test_what_an_obj_file_holds_besides_is_named():
    assert stream_of("mtllib a.mtl\nvt 0 0\n" + OBJ, "a.obj").losses == ["the materials", "the texture coordinates"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", OBJ + "f 1 2 9\n", "not among the 8"),
        ("a.obj", OBJ + "f 1 2", "cut short"),
        ("a.obj", OBJ + "v 1 2", "cut short"),
        ("a.obj", b"\x64\x86 a compiler's output", "no vertices"),
        ("a.stl", box("stl")[:-50], "cut short"),
        ("a.stl", box("stl_ascii")[:-200], "cut short"),
        ("a.glb", box("glb")[:-9], "cannot read"),
        ("a.gltf", "{}", "no points|cannot read"),
        ("a.ptx", PTX[:-16], "cut short"),
        ("a.jpg", b"\xff\xd8\xff\0", "not a point cloud"),
    ],
    ids=range(10),
)
def test_broken_files_are_refused_with_their_cause(name, content, cause):
    with pytest.raises(FormatError, match=cause):
        parse(content, name)


@pytest.mark.parametrize("format", ["stl", "stl_ascii", "glb"])
def test_a_box_gives_samples_of_its_faces(format):
    points = parse(box(format), f"a.{format[:3]}").source_points()
    assert points.shape == (2048, 3)
    assert np.allclose(np.abs(points / (0.5, 1, 2)).max(axis=1), 1)


def test_gltf_points_are_placed_by_their_nodes_and_keep_their_colours():
    colours, scene = np.tile(np.uint8([200, 9, 50, 255]), (30, 1)), trimesh.Scene()
    scene.add_geometry(
        trimesh.PointCloud(ellipsoid(30), colours), transform=trimesh.transformations.translation_matrix((0, 0, 9))
    )
    for name, content in scene.export(file_type="gltf").items():
        save(f"in/{name}", content)
    cloud = pcodec.read("in/model.gltf")
    assert np.allclose(cloud.xyz - (0, 0, 9), ellipsoid(30), atol=1e-6)
    assert (cloud.is_surface, cloud.fields["green"].tolist()) == (False, [9] * 30)
    for buffer in Path("in").glob("*.bin"):
        buffer.unlink()
    with pytest.raises(FormatError, match=r"model\.gltf: .*buffer"):
        pcodec.read("in/model.gltf")


def test_ptx_points_take_their_pose_and_a_missing_return_has_no_position():
    cloud = parse(PTX, "a.ptx")
    assert np.array_equal(cloud.xyz[:3], [[8, 21, 33], [np.nan] * 3, [5, 24, 36]], equal_nan=True)
    assert (cloud.fields["red"].tolist(), cloud.origin.schema.is_organised) == ([9, 0, 1, 255], True)


def test_e57_scans_are_joined_in_their_poses():
    pye57, xyz = pytest.importorskip("pye57"), ellipsoid(30)
    scan = {f"cartesian{axis}": own.astype("f8") for axis, own in zip("XYZ", xyz.T, strict=True)}
    scan |= {f"color{name}": np.arange(30, dtype=np.uint8) for name in ("Red", "Green", "Blue")}
    with pye57.E57("a.e57", "w") as file:
        file.write_scan_raw(scan)
        file.write_scan_raw(scan, rotation=np.array([0.0, 0, 0, 1]), translation=np.array([5.0, 0, 0]))
    cloud = pcodec.read("a.e57")
    assert np.allclose(cloud.xyz, np.vstack([xyz, xyz * (-1, -1, 1) + (5, 0, 0)]), atol=1e-6)
    assert (cloud.fields["scan"].tolist(), cloud.fields["red"].tolist()) == ([0] * 30 + [1] * 30, [*range(30)] * 2)
    with pytest.raises(FormatError, match=r"cut\.e57: libE57 cannot read it"):
        pcodec.read(save("cut.e57", Path("a.e57").read_bytes()[:-1024]))


def test_e57_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pye57", None)
    with pytest.raises(FormatError, match=r"pip install .*\[e57\]"):
        parse(b"ASTM-E57" + bytes(40))
