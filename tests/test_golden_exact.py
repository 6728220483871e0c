"""Files of the exact modes that every later pcodec must decode to the same values."""

import io

import pytest
from exact_samples import digest, golden_digests, golden_files

from pcodec.coders.rows import forms
from pcodec.coders.rows.columns import Column
from pcodec.coders.rows.recipe import Near, Scene
from pcodec.coders.rows.signals import Guide
from pcodec.container import Kind, Reader


@pytest.mark.parametrize("name", golden_digests())
def test_a_golden_file_decodes_to_its_stored_values(name):
    assert digest(golden_files()[name]) == golden_digests()[name]


def test_the_golden_files_take_every_path_of_the_coders(monkeypatch):
    steps, columns, kinds = [], [], set()
    signal, values = Scene.signal, Column.values
    monkeypatch.setattr(Scene, "signal", lambda scene, step: steps.append(step) or signal(scene, step))
    monkeypatch.setattr(Column, "values", lambda column: columns.append(column) or values(column))
    for data in golden_files().values():
        digest(data)
        kinds |= {block.kind for block in Reader(io.BytesIO(data)).blocks()}
    assert kinds == {Kind.PLAIN, Kind.ROWS, Kind.TREE}
    assert {step.near for step in steps} == {*Near}
    assert {step.guide for step in steps} == {*Guide}
    assert {column.form.kind for column in columns} == {*forms.Kind}
    assert any(step.inertia for step in steps)
    assert any(column.table for column in columns)
    assert any(column.unfit for column in columns)
    assert any(column.nudges and not column.unfit for column in columns)
    assert any(column.form.kind == forms.Kind.WHOLE and column.form.digits for column in columns)
