"""The default mode: the same surface, within a bound."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcodec.cloud import require_points
from pcodec.coders.codes import import_refiner
from pcodec.coders.partition import Partition
from pcodec.coders.surface import bounds, tiling
from pcodec.coders.surface.bounds import Bound, Source, Survey
from pcodec.coders.surface.encoding import Encoder
from pcodec.coders.surface.layer import Drawing, Layer, pack_layers, sketch_of, unpack_layers
from pcodec.coders.surface.repair import Fit
from pcodec.container import Block, Header, Kind, Mode, storable_bound
from pcodec.model.loading import Models
from pcodec.model.routing import POINTS
from pcodec.modes import lossless, lossy
from pcodec.modes.job import Job, Outcome
from pcodec.options import DEFAULT_QUALITY
from pcodec.schema import Table
from pcodec.stream import Rows, Stream, length, positions
from pcodec.threads import map_in_threads

POINTS_A_TRIAL = 4096  # roughly, to tell whether a GPU repays starting it
MOST_KEPT_POINTS = 2**22  # a larger cloud's blocks are sorted a second time, and not kept from the first
LARGEST_ERROR = 1e36


class Result(NamedTuple):
    block: Block
    fit: Fit
    layers: list[Layer]
    capsule_points: int
    points_in: int


def compress(stream: Stream, job: Job) -> Outcome:
    source, options = lossy.lossy_source(stream), job.options
    schema, models = (
        source.schema,
        job.models.for_codes(source.schema.points.rows // POINTS_A_TRIAL + 1, options.effort),
    )
    lossy.check_network(models.autoencoder, job)
    import_refiner(options.effort)
    blocks, kept = Partition(schema, lossy.placed(source), job.threads), dict[int, Source]()
    require_points(len(blocks), schema.points.rows)

    def source_of(number: int) -> Source:
        return kept.pop(number, None) or Source.of(
            positions(schema, blocks[number]), bounds.stride_for(schema.points.rows)
        )

    def survey(number: int) -> Survey:
        own = source_of(number)
        if schema.points.rows <= MOST_KEPT_POINTS:
            kept[number] = own
        return Survey.of(own)

    if options.max_error is None:
        spacing = bounds.median_spacing(list(map_in_threads(survey, range(len(blocks)), job.threads)))
        bound = Bound.of_quality(options.level, spacing)
    else:
        spacing, bound = 0, Bound(np.inf, storable_bound(min(options.max_error, LARGEST_ERROR)))
    encoder, kept_bound = Encoder(models, schema.position_type, options.effort), bound.times(bounds.MARGIN)

    def encode(number: int) -> Result:
        own, rows = source_of(number), blocks[number] if schema.others or len(blocks) == 1 else {}
        parts, level = list(bounds.by_density(own, spacing)), tiling.LEVEL
        if (
            0 < length(rows) <= POINTS
            and len(blocks) == 1
            and options.level == DEFAULT_QUALITY
            and not options.max_error
        ):
            level, tightest = DEFAULT_QUALITY, kept_bound.times(min(share for _, share in parts))
            coded = [encoder.one_code(positions(schema, rows), own, tightest, level)]
        else:
            coded = [each for part, share in parts for each in encoder.layers(part, kept_bound.times(share))]
        drawing, fit, layers = Drawing(schema.position_type), Fit(), [each.layer for each in coded]
        for layer, sketch, own_fit in coded:
            drawing.add(layer, sketch, models, bool(schema.others))
            fit = fit.plus(own_fit)
        sections = pack_layers(layers, level, models, options.effort)
        sections |= lossy.pack_fields(schema, rows, drawing.parts, drawing.keys, job)
        return Result(
            Block(Kind.SURFACE, fit.drawn, sections), fit, layers, drawing.capsule_points, int(own.repeats.sum())
        )

    header = Header(Mode.SURFACE, schema, options.level, bound=bound.worst, by_max_error=options.max_error is not None)
    total, points_in = Fit(), 0
    for result in map_in_threads(encode, range(len(blocks)), job.threads):
        job.writer.add(result.block)
        points_in += result.points_in
        total, header = total.plus(result.fit), _counted(header, result, models)
    lossless.compress(source, job)  # the tables that are left
    header = replace(header, schema=schema.with_points(rows=total.drawn))
    return Outcome(header, total.rms, total.worst, schema.points.rows - points_in)


def decode(header: Header, table: Table, block: Block, models: Models) -> Rows:
    (layers, level), drawing = unpack_layers(header, block, models), Drawing(header.schema.position_type)
    for layer in layers:
        sketch = sketch_of(layer, level, models, block.rows - sum(map(len, drawing.parts)))
        drawing.add(layer, sketch, models, bool(header.schema.others))
    return lossy.unpack_rows(header.schema, block, drawing.parts, drawing.keys)


def _counted(header: Header, result: Result, models: Models) -> Header:
    """With a block's codes, and the networks that it needs."""
    codes = header.codes + sum(len(layer.codes) for layer in result.layers)
    grids = [layer.grid.lattice for layer in result.layers if layer.grid]
    lattices = grids + [layer.corrections for layer in result.layers if layer.corrections]
    return replace(
        header,
        codes=codes,
        capsule_points=header.capsule_points + result.capsule_points,
        autoencoder=models.autoencoder.weights.digest if codes else b"",
        octree=models.octree.digest if any(lattice.needs_octree for lattice in lattices) else header.octree,
        filler=models.filler.digest if grids else header.filler,
    )
