"""The paper's four data sets: what their folders are called, and where they come from."""

from typing import NamedTuple


class Dataset(NamedTuple):
    title: str
    categories: int
    test_shapes: int
    folders: tuple[str, ...]  # the usual names of its folder, in lower case, the best first
    url: str  # an archive to download, or a page where its licence is accepted
    licensed: bool = False


DATASETS = {
    "modelnet10": Dataset(
        "ModelNet10",
        10,
        908,
        ("modelnet10_hdf5_2048", "modelnet10"),
        "https://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip",
    ),
    "modelnet40": Dataset(
        "ModelNet40",
        40,
        2468,
        ("modelnet40_hdf5_2048", "modelnet40_ply_hdf5_2048", "modelnet40"),
        "https://modelnet.cs.princeton.edu/ModelNet40.zip",
    ),
    "shapenet16": Dataset(
        "ShapeNet16",
        16,
        2874,
        ("shapenetpart_hdf5_2048", "shapenetpart", "shapenetcore_partanno", "shapenet16"),
        "https://shapenet.org",
        licensed=True,
    ),
    "shapenet55": Dataset(
        "ShapeNet55",
        55,
        10261,
        ("shapenetcorev2_hdf5_2048", "shapenet55", "shapenet-55"),
        "https://shapenet.org",
        licensed=True,
    ),
}
