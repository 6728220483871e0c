"""Save the positions of LAS, LAZ, PCD, XYZ and PLY scans as PLY, which `pcodec train` reads.

pip install "laspy[lazrs]" pypcd4
python train/scans_to_ply.py SCANS data/scans
"""

import sys
from pathlib import Path

import laspy
import numpy as np
from pypcd4 import PointCloud

import pcodec

READERS = {
    ".las": lambda path: np.asarray(laspy.read(path).xyz),
    ".laz": lambda path: np.asarray(laspy.read(path).xyz),
    ".pcd": lambda path: PointCloud.from_path(path).numpy(("x", "y", "z")),
    ".ply": lambda path: pcodec.read(path).xyz,
    ".xyz": lambda path: np.loadtxt(path, usecols=(0, 1, 2)),
}


def main(scans: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for path in sorted(scans.rglob("*")):
        if path.suffix in READERS:
            pcodec.write(out / f"{path.stem}.ply", READERS[path.suffix](path))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
