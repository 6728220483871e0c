"""From a recipe's sources to clouds in memory."""

from pathlib import Path

import numpy as np

from pcodec.arrays import Floats
from pcodec.datasets.layouts import split_files
from pcodec.datasets.locate import locate
from pcodec.datasets.shapes import load_shapes, read_points
from pcodec.errors import DatasetError, OptionError
from pcodec.geometry.sampling import distinct, shares, stratified
from pcodec.progress import Track
from pcodec.training.procedural import procedural_cloud
from pcodec.training.recipe import Recipe, Source
from pcodec.training.tiles import cut_tiles


def load_sources(recipe: Recipe, data: Path | None, track: Track) -> list[Floats]:
    """Each source's training clouds (count, N, 3)."""
    if not recipe.sources:
        raise OptionError("there is nothing to train on: give --dataset, or a recipe with sources")
    randoms = np.random.default_rng(recipe.seed).spawn(len(recipe.sources))
    return [_load(source, data, random, track) for source, random in zip(recipe.sources, randoms, strict=True)]


def _load(source: Source, data: Path | None, random: np.random.Generator, track: Track) -> Floats:
    if source.dataset == "procedural":
        if not source.clouds:
            raise OptionError("a procedural source needs its number of `clouds`")
        return np.stack([procedural_cloud(random, source.points) for _ in track(range(source.clouds), "Making shapes")])
    root = locate(source.dataset, data, track)
    if not source.clouds:
        clouds = load_shapes(root, "train", source.points, track).points
        if clouds.shape[1] <= source.points:
            return clouds
        return np.stack([stratified(cloud, source.points) for cloud in clouds])
    scans = split_files(root, "train")
    if not scans:
        raise DatasetError("there are no scans here to cut tiles from", root)
    tiles: list[Floats] = []
    for scan, count in zip(track(scans, "Cutting tiles"), shares(source.clouds, len(scans)), strict=True):
        tiles += cut_tiles(random, distinct(read_points(scan.path)), int(count), source.points)
    return np.stack(tiles)
