"""Small files of every format, made by hand or by the format's own library, and ways to look into files."""

import io
import struct
from functools import cache
from pathlib import Path

import laspy
import lzf
import numpy as np
import trimesh
from shapes import CUBE_CORNERS, CUBE_FACES, box_off, ellipsoid, save

import pcodec
from pcodec import formats

XYZ = [[1, 2, 3], [4.5, -5, 6], [7, 8, 0.25]]
PCD = "VERSION .7\nFIELDS {}\nSIZE {}\nTYPE {}\nCOUNT {}\n"
PCD += "WIDTH {}\nHEIGHT {}\nVIEWPOINT 1 2 3 1 0 0 0\nPOINTS {}\nDATA {}\n"
OBJ = "".join(f"v {x} {y} {z}\n" for x, y, z in CUBE_CORNERS)
OBJ += "".join(f"f {' '.join(str(corner + 1) for corner in face)}\n" for face in CUBE_FACES)
PTX = "2\n2\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n0 1 0 0\n-1 0 0 0\n0 0 1 0\n10 20 30 1\n"
PTX += "1 2 3 0.5 9 8 7\n0 0 0 0.5 0 0 0\n4 5 6 0.25 1 2 3\n7 8 9 1 255 0 0\n"


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def stream_of(content, name=""):
    return formats.read(io.BytesIO(as_bytes(content)), name)


def parse(content, name=""):
    return pcodec.Cloud.of_stream(stream_of(content, name))


def written(stream, format):
    """The file's bytes, and what it could not hold."""
    losses = formats.write(file := io.BytesIO(), stream, format)
    return file.getvalue(), losses


def restored(content, name):
    """A file after `--lossless` and back."""
    data = pcodec.compress(pcodec.read(save(name, content)), lossless=True)
    pcodec.write(f"back.{name}", pcodec.decompress(data))
    return Path(f"back.{name}").read_bytes()


def assert_same(cloud, other):
    assert (cloud.xyz.dtype, cloud.xyz.tobytes()) == (other.xyz.dtype, other.xyz.tobytes())
    assert [(name, values.dtype, values.tobytes()) for name, values in cloud.fields.items()] == [
        (name, values.dtype, values.tobytes()) for name, values in other.fields.items()
    ]


def painted(count=300, dtype=np.float32):
    """A cloud with colours, normals, intensity and a label."""
    xyz = ellipsoid(count, dtype=dtype)
    normals = (xyz / np.linalg.norm(xyz, axis=1, keepdims=True)).astype(np.float32)
    fields = dict(zip(("red", "green", "blue"), np.rint(127 + 127 * xyz.T).astype(np.uint8), strict=True))
    fields |= dict(zip(("nx", "ny", "nz"), normals.T, strict=True))
    rows = np.arange(count)
    return pcodec.Cloud(xyz, fields | {"intensity": (7 * rows).astype(np.uint16), "label": (rows % 3).astype(np.uint8)})


def pcd(records, encoding="binary", height=1):
    """A field whose name begins with `_` is padding."""
    types = [records.dtype[name] for name in records.dtype.names]
    columns = (
        ["_" if name[0] == "_" else name for name in records.dtype.names],
        [dtype.base.itemsize for dtype in types],
        [dtype.base.kind.upper() for dtype in types],
        [max(dtype.shape, default=1) for dtype in types],
    )
    sizes = (len(records) // height, height, len(records))
    header = PCD.format(*(" ".join(map(str, words)) for words in columns), *sizes, encoding).encode()
    if encoding == "binary":
        return header + records.tobytes()
    if encoding == "ascii":
        names = [name for name in records.dtype.names if name[0] != "_"]
        lines = (" ".join(str(value) for name in names for value in np.ravel(row[name])) for row in records)
        return header + "".join(line + "\n" for line in lines).encode()
    data = b"".join(records[name].tobytes() for name in records.dtype.names)
    packed = lzf.compress(data, 2 * len(data) + 64)
    return header + struct.pack("<2I", len(packed), len(data)) + packed


def pcd_records(count=6):
    records = np.zeros(count, [*((axis, "f4") for axis in "xyz"), ("_1", "u1", 4), ("rgb", "u4"), ("hist", "i2", 3)])
    records["x"], records["y"], records["z"] = ellipsoid(count).T
    records["rgb"], records["hist"] = 0xFF9000 + np.arange(count) % 256, np.arange(3 * count).reshape(-1, 3) - 4
    return records


def las(point_format=3, count=40, compress=False, extra=True):
    """By laspy, with random bits in every record, a VLR, and an EVLR where the version has them."""
    header = laspy.LasHeader(point_format=point_format)
    header.scales, header.offsets = np.array([0.01, 0.01, 0.001]), np.array([500000.0, 4649000.0, 0])
    header.vlrs.append(laspy.VLR("LASF_Projection", 2112, "a place", b'PROJCS["made up"]\0'))
    if extra:
        header.add_extra_dims([laspy.ExtraBytesParams("tree id", "i4"), laspy.ExtraBytesParams("lean", "3f4")])
    dtype = header.point_format.dtype()
    records = np.frombuffer(np.random.default_rng(point_format).bytes(count * dtype.itemsize), dtype).copy()
    records["X"], records["Y"], records["Z"] = np.rint(ellipsoid(count) * 5000).T
    if extra:
        records["lean"] = ellipsoid(count)
    if point_format > 8:
        records["classification_flags"] &= 0xCF  # one scanner channel
    points = laspy.LasData(header, laspy.PackedPointRecord(records, header.point_format))
    if header.version.minor == 4:
        points.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("mine", 7, "after the points", b"kept")])
    points.write(file := io.BytesIO(), do_compress=compress, laz_backend=laspy.LazBackend.Lazrs)
    return file.getvalue()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def sweep(width=4, count=400):
    """A spinning sensor's floats: x, y, z, intensity and ring."""
    angle, random = np.linspace(0, 25, count), np.random.default_rng(0)
    reach = 12 + 3 * np.sin(3 * angle) + random.normal(0, 0.02, count)
    columns = [reach * np.cos(angle), reach * np.sin(angle), angle / 20 - 1.7, random.random(count), angle // 6.3]
    return np.stack(columns[:width], axis=1).astype("<f4")


def box(format):
    return as_bytes(trimesh.creation.box((1, 2, 4)).export(file_type=format))


@cache
def one_of_each():
    """File names and their contents."""
    mesh = stream_of(box_off())
    files = {
        f"{encoding}.pcd": pcd(pcd_records(), encoding, 2) for encoding in ("ascii", "binary", "binary_compressed")
    }
    files |= {
        "a.las": las(7, 4),
        "old.las": las(1, 4, extra=False),
        "a.laz": las(7, 9, True),
        "old.laz": las(3, 9, True),
    }
    files |= {"a.npy": npy(ellipsoid(5)), "records.npy": npy(pcd_records(3)), "a.bin": sweep(5, 48).tobytes()}
    files |= {"a.off": box_off(), "a.obj": OBJ + "vn 0 0 1\nf -1//1 -2//1 -3//-1\n", "a.ptx": PTX, "a.stl": box("stl")}
    files |= {"a.glb": box("glb"), "a.ply": written(mesh, "ply")[0], "a.xyz": "# a title\n1 2 3\n4.5 -5 6e-1\n"}
    files["ascii.ply"] = files["a.ply"].partition(b"end_header\n")[0].replace(b"binary_little_endian", b"ascii")
    files["ascii.ply"] += b"end_header\n" + box_off().split("\n", 2)[2].encode()
    files["a.csv"] = 'Survey;;\nid;X;Y;Z;time\n"oak; old";1,5;2;3;1700000000000000001\nelm;4;;6;1700000000000000002\n'
    files["a.pts"] = "2\n1 2 3 -9 255 0 7\n4 5 6 8 1 2 3\n1\n7 8 9 0 0 0 0\n"
    return {name: as_bytes(content) for name, content in files.items()}
