"""Files of the lossy modes that every later pcodec must decode to the same points, within rounding."""

import io

import numpy as np
import pytest
from lossy_samples import golden_files, golden_summaries, summary

from pcodec.coders.surface.layer import unpack_layers
from pcodec.container import Kind, Reader
from pcodec.model.loading import Models


@pytest.mark.parametrize("name", golden_summaries())
def test_a_golden_file_decodes_to_its_stored_rows(name):
    found, wanted = summary(golden_files()[name]), golden_summaries()[name]
    assert list(found) == list(wanted)
    for column in wanted:
        np.testing.assert_allclose(found[column], wanted[column], rtol=0, atol=1e-4, err_msg=column)


def test_the_golden_files_hold_every_part_of_a_layer():
    readers = [Reader(io.BytesIO(data)) for data in golden_files().values()]
    blocks = [(each.header, block) for each in readers for block in each.blocks() if block.kind == Kind.SURFACE]
    layers = [layer for header, block in blocks for layer in unpack_layers(header, block, Models())[0]]
    assert any(len(layer.codes) > 1 for layer in layers)
    assert any(layer.codes and layer.holes and layer.corrections for layer in layers)
    assert any(layer.stored is not None for layer in layers)
    assert {layer.grid.lattice.needs_octree for layer in layers if layer.grid} == {False, True}
