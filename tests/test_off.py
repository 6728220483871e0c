import numpy as np
import pytest
from samples import parse
from shapes import CUBE_CORNERS, box_off, gaps

from pcodec.errors import CloudError, FormatError, PcodecError

CUBE = box_off()


@pytest.mark.parametrize(
    "text",
    [
        CUBE.replace("OFF\n", "OFF"),
        CUBE.replace("OFF\n", "off "),
        CUBE.replace("\n", "\r\n"),
        CUBE.replace("\n", "\r"),
        CUBE.replace(" ", "\t"),
        CUBE.replace("\n", " # a remark\n\n"),
        CUBE.replace("8 6 0", "8 6"),
        CUBE.replace("4 0 1 3 2", "4 0 1 3 2 0.5 0.5 0.5"),
        "\ufeff# a title\n" + CUBE.rstrip(),
    ],
)
def test_files_as_people_save_them_give_the_same_mesh(text):
    cloud = parse(text.encode())
    assert cloud.xyz.tolist() == np.array(CUBE_CORNERS).tolist()
    assert cloud.triangles.tolist() == parse(CUBE.encode()).triangles.tolist()
    assert cloud.triangles[:2].tolist() == [[0, 1, 3], [0, 3, 2]]


def test_normals_and_colours_are_fields_and_a_file_without_faces_is_a_cloud():
    cloud = parse(b"CNOFF\n2 0 0\n1 2 3 0 0 1 255 0 9 255\n4 5 6 0 1 0 0 0 7 255\n")
    assert cloud.source_points().tolist() == [[1, 2, 3], [4, 5, 6]]
    assert (cloud.fields["nz"].tolist(), cloud.fields["blue"].tolist()) == ([1, 0], [9, 7])


def test_samples_of_a_mesh_lie_evenly_on_its_faces_and_are_seeded():
    points = parse(CUBE.encode()).source_points()
    assert points.shape == (2048, 3)
    assert np.allclose(np.abs(points - 0.5).max(axis=1), 0.5)
    assert gaps(points[:1024], points[1024:]).min() > 0.03  # random samples come within 0.002
    assert (points == parse(CUBE.encode()).source_points()).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CUBE[:-12], "cut short"),
        (CUBE[:-3], "face 5 is cut short"),
        (CUBE + "3 0 1 2\n", "more than its counts"),
        (CUBE.replace("0 0 1\n", "0 0\n"), "vertex 1 has 2 numbers"),
        (CUBE.replace("4 0 1 3 2", "4 0 1 3 8"), "not among the 8"),
        (CUBE.replace("4 0 1 3 2", "4 0 1 3 -1"), "not among the 8"),
        (CUBE.replace("8 6 0", "8e30 6 0"), "not a whole"),
        ("OFF\n", "counts"),
        ("OFF BINARY\n", "binary OFF"),
        ("Office supplies\n", "no line holds three numbers"),
    ],
)
def test_broken_files_are_refused_with_their_cause(text, cause):
    with pytest.raises((FormatError, CloudError), match=cause):
        parse(text.encode())


def test_a_mesh_with_no_area_is_refused():
    with pytest.raises(PcodecError, match="no area"):
        parse(box_off((1, 0, 0)).encode()).source_points()
