"""Clouds in Open3D's window."""

import ctypes
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from pcodec.cloud import Cloud, finite_rows
from pcodec.errors import DeviceError
from pcodec.inspection.appearance import Appearance

INSTEAD = "`pcodec compare A B --plot picture.png` draws without one"


def viewer() -> Any:
    """Open3D, if it can open a window here."""
    if sys.platform == "linux" and not os.environ.get("WAYLAND_DISPLAY") and not _has_x_server():
        raise DeviceError(f"there is no display; {INSTEAD}")
    try:
        import open3d
    except ModuleNotFoundError:
        raise DeviceError('viewing needs Open3D: pip install ".[view]" in the clone') from None
    except (ImportError, OSError) as error:
        raise DeviceError(f"Open3D needs the system's libusb, libGL and libEGL, and does not load: {error}") from None
    return open3d


def _has_x_server() -> bool:
    """Where DISPLAY names one that is gone, Open3D waits for ever on a window that nobody sees."""
    try:
        x11 = ctypes.CDLL("libX11.so.6")
    except OSError:
        return False
    x11.XOpenDisplay.restype = ctypes.c_void_p
    if display := x11.XOpenDisplay(None):
        x11.XCloseDisplay(ctypes.c_void_p(display))
    return bool(display)


def geometry_of(open3d: Any, cloud: Cloud) -> Any:
    look, vectors = Appearance.of(cloud, samples_faces=False), open3d.utility.Vector3dVector
    if cloud.triangles is not None and isinstance(finite_rows(cloud.xyz), slice):
        faces = open3d.utility.Vector3iVector(cloud.triangles.astype(np.int32))
        shape, prefix = open3d.geometry.TriangleMesh(vectors(look.points), faces).compute_vertex_normals(), "vertex_"
    else:
        shape, prefix = open3d.geometry.PointCloud(vectors(look.points)), ""
    for name, values in (("colors", look.colours), ("normals", look.normals)):
        if values is not None:
            setattr(shape, prefix + name, vectors(values.astype(np.float64)))
    return shape


def show(open3d: Any, geometries: Sequence[Any], title: str) -> None:
    """Until the user closes the window."""
    window, centre = open3d.visualization.Visualizer(), geometries[0].get_center()
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        if not window.create_window(title, 1280, 800):
            raise DeviceError(f"Open3D cannot open an OpenGL window on this display; {INSTEAD}")
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's own would wait for the window to close
    try:
        for geometry in geometries:
            window.add_geometry(geometry.translate(-centre))  # OpenGL's float32 is too coarse for map coordinates
        window.get_render_option().point_size = 2
        window.get_render_option().mesh_show_back_face = True
        window.run()
    finally:
        signal.signal(signal.SIGINT, handler)
        window.destroy_window()
