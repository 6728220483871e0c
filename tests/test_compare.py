import sys
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest
from samples import OBJ, las, painted, parse, pcd, pcd_records, written
from shapes import box_off, chamfer, ellipsoid, files_here, gaps, rms_error, save

import pcodec
from pcodec import stream
from pcodec.geometry import metrics
from pcodec.inspection import window
from pcodec.inspection.rendering import Camera, render

GRID = np.array([(x, y, 0) for x in range(30) for y in range(40)], np.float64)
PLY = written(parse(box_off()).stream(), "ply")[0]


def compared(run, first, second, *options):
    pcodec.write("a.ply", first)
    pcodec.write("b.ply", second)
    return run("compare", "a.ply", "b.ply", *options)


@pytest.mark.parametrize("count", [300, 3000])
def test_distances_are_those_of_trying_every_pair(run, count):
    first, second = ellipsoid(count, dtype="f8") + 4e6, ellipsoid(200, (1, 0.8, 0.5), "f8") + 4e6
    (record,) = compared(run, first, second, "--json").records
    assert (record["points"], record["other_points"], record["colour_psnr"]) == (count, 200, None)
    assert record["rms_error"] == pytest.approx(rms_error(first, second), rel=1e-4)
    assert record["chamfer"] == pytest.approx(chamfer(first, second), rel=1e-4)
    assert record["hausdorff"] == pytest.approx(max(gaps(first, second).max(), gaps(second, first).max()), rel=1e-4)


@pytest.mark.parametrize("samples", [100, 10**6])
def test_d2_counts_only_what_leaves_the_surface(run, monkeypatch, samples):
    monkeypatch.setattr(metrics, "PLANE_SAMPLES", samples)
    (record,) = compared(run, GRID, np.add(GRID, (0.4, 0, 0.3)), "--json").records
    assert [record["d1_psnr"], record["d2_psnr"]] == pytest.approx(
        20 * np.log10(np.hypot(29, 39) / np.array([0.5, 0.3]))
    )


def test_colours_and_normals_are_compared_across_formats_and_orders(run):
    cloud = painted()
    fields = cloud.fields | {name: cloud.fields[name] ^ 1 for name in ("red", "green", "blue")}
    fields |= {name: -cloud.fields[name] for name in ("nx", "ny", "nz")}
    pcodec.write("a.pcd", cloud)
    pcodec.write("b.las", pcodec.Cloud(cloud.xyz[::-1], {name: values[::-1] for name, values in fields.items()}))
    lines = run("compare", "a.pcd", "b.las").out
    assert f"colour PSNR  {20 * np.log10(255):.2f} dB" in lines
    assert "180.00 degrees" in lines


def test_a_mesh_is_its_samples_and_points_without_a_position_are_left_out(run):
    pcodec.write("b.ply", np.vstack([parse(box_off()).source_points(), [np.nan] * 3]))
    (record,) = run("compare", save("a.off", box_off()), "b.ply", "--json").records
    assert (record["other_points"], record["hausdorff"]) == (2048, 0)


def test_the_picture_shows_each_cloud_in_its_colour(run):
    wide = np.array([(x, y, 0) for x in range(160) for y in range(20)], np.float64)
    clouds = [
        pcodec.Cloud(wide, dict(zip("rgb", np.uint8(np.outer(colour, 230 + wide[:, 1])), strict=True)))
        for colour in ((1, 0, 0), (0, 1, 0))
    ]
    assert compared(run, *clouds, "--plot", "new/$a^$.png", "--view", "-z,y").status == 0
    thirds = np.array_split(matplotlib.image.imread("new/$a^$.png")[..., :3], 3, axis=1)
    shares = [[np.mean(third[..., channel] > third.sum(axis=2) * 0.9) for channel in (0, 1)] for third in thirds]
    assert shares[0][0] > 0.1 > 0.01 > shares[0][1]
    assert shares[1][1] > 0.1
    run("compare", "a.ply", "b.ply", "--plot", "new/$a^$.png").assert_refused("--force")


def test_one_point_can_be_drawn(run):
    assert compared(run, np.ones((1, 3)), np.ones((2, 3)), "--plot", "a.png").status == 0


def test_a_near_surface_hides_a_far_one_and_up_is_up():
    camera = Camera(np.eye(3), np.array([14.5, 19.5, 0]), 40)
    rows = render(np.vstack([GRID, np.add(GRID[GRID[:, 1] > 19], (0, 0, 5))]), camera, 200, 1).rows
    assert (rows[5:95, 30:170] >= len(GRID)).all()
    assert ((rows[110:195, 30:170] >= 0) & (rows[110:195, 30:170] < len(GRID))).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--plot", "a.jpg"], ".png"),
        (["--plot", "a.png", "--exact"], "contradict"),
        (["--plot", "a.png", "--view", "z,-z"], "two different axes"),
        (["--view", "z,y"], "needs --plot"),
    ],
)
def test_bad_options_are_refused(run, options, cause):
    compared(run, GRID, GRID, *options).assert_refused(cause, status=2)
    assert files_here() == ["a.ply", "b.ply"]


@pytest.mark.parametrize("options", [[], ["--exact"]])
def test_the_file_at_fault_is_named(run, options):
    save("good.ply", PLY)
    for name, content in (("cut.ply", PLY[:-5]), ("long.ply", PLY + b"more"), ("cut.pcz", b"\x28\xb5")):
        save(name, content)
        for pair in ((name, "good.ply"), ("good.ply", name)):
            run("compare", *pair, *options).assert_refused(f"pcodec: {name}: ")
    run("compare", "good.ply", "none.ply", *options).assert_refused("none.ply", "no such file")


@pytest.mark.parametrize(
    ("first", "second", "difference"),
    [
        (las(), las(compress=True), None),
        (pcd(pcd_records()), pcd(pcd_records(), "ascii"), None),
        ("x,y,z\n1,2,3\n", "x\ty\tz\r\n1.0\t2\t3e0", None),
        ("1 2 3\n0 5 6\n", "1 2 3\n-0 5 7\n", "x of point 1 is 0.0 against -0.0"),
        ("1 2 3\n4 5 6\n", "1 2 9\n9 5 6\n", "z of point 0 is 3.0 against 9.0"),
        ("1 2 nan\n", "1 2 -nan\n", "nan against nan, in other bits"),
        ("1 2 3\n", "1 2 3\n1 2 3\n", "1 points against 2"),
        ("x y z a\n1 2 3 4\n", "x y z\n1 2 3\n", "'a' is uint8 against missing"),
        ("x y z\n1 2 3\n", "y x z\n2 1 3\n", "another order"),
        ("x y z a\n1 2 3 oak\n", "x y z a\n1 2 3 elm\n", "'oak' in a against 'elm' in a"),
        (PLY, PLY[:-4] + bytes(4), "vertex_indices of face 5 is 1 5 7 3 against 1 5 7 0"),
        (PLY, PLY[:-17] + b"\3" + PLY[-16:-4], "face 5 is 1 5 7 3 against 1 5 7"),
        (PLY, PLY.replace(b"1.0\n", b"1.0\ncomment mine\n", 1), "has nothing against 'comment mine'"),
        (pcd(pcd_records()), pcd(pcd_records(), height=2), "the width is 6 against 3"),
        (pcd(pcd_records()), pcd(pcd_records()).replace(b"T 1 2 3", b"T 1 2 4"), "VIEWPOINT 1 2 4"),
        (las(), las().replace(b"made up", b"made it"), "made it"),
        (las(6), las(6).replace(b"kept", b"lost"), "byte of EVLR 60"),
    ],
    ids=range(17),
)
def test_exact_names_the_first_difference(run, first, second, difference):
    result = run("compare", "--exact", save("a", first), save("b", second), "--json")
    assert (result.status, result.records[0]["equal"]) == (bool(difference), not difference)
    assert (difference or "") in (result.records[0]["difference"] or "")


def test_exact_counts_rows_across_chunks(run, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK_BYTES", 1000)
    other = GRID.copy()
    other[1111, 2] = 1e-300
    assert (
        compared(run, GRID, other, "--exact").out == "a.ply and b.ply differ: z of point 1,111 is 0.0 against 1e-300\n"
    )


def test_exact_says_what_it_could_not_compare(run):
    save("a.pcz", pcodec.compress(pcodec.read(save("a.obj", "mtllib a.mtl\n" + OBJ)), lossless=True))
    result = run("compare", "--exact", "a.obj", "a.pcz")
    assert (result.status, result.out) == (0, "a.obj and a.pcz are equal\n")
    assert "the materials in a.obj" in result.err


def test_view_says_what_it_lacks(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    monkeypatch.setattr(sys, "platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    run("view", "a.ply").assert_refused("no display", "pcodec compare")
    monkeypatch.setattr(window, "_has_x_server", lambda: True)
    run("view", "a.ply").assert_refused("[view]")
    monkeypatch.delitem(sys.modules, "open3d")
    monkeypatch.syspath_prepend(save("broken/open3d.py", "raise ImportError('libGL.so.1: not found')").parent)
    run("view", "a.ply").assert_refused("libGL.so.1: not found")


def test_view_hands_open3d_colours_normals_and_faces(run, monkeypatch):
    open3d, shown = pytest.importorskip("open3d", exc_type=ImportError), []
    monkeypatch.setattr(window, "viewer", lambda: open3d)
    monkeypatch.setattr(window, "show", lambda _, geometries, title: shown.extend(geometries))
    cloud = painted()
    Path("a.pcz").write_bytes(pcodec.compress(cloud, lossless=True))
    assert run("view", "a.pcz", save("b.off", box_off())).status == 0
    assert np.allclose(np.asarray(shown[0].colors)[:, 1] * 255, cloud.fields["green"])
    assert (np.array_equal(shown[0].points, cloud.xyz), shown[0].has_normals(), len(shown[1].triangles)) == (
        True,
        True,
        12,
    )
