"""The coder for a set of grid cells in no order: an octree down to lone points, and then each one's last bits."""
