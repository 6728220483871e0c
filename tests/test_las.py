import dataclasses
import io
import struct

import laspy
import numpy as np
import pytest
from samples import assert_same, las, painted, parse, restored, stream_of, written
from shapes import save

import pcodec
from pcodec.errors import CloudError, FormatError


def by_laspy(data):
    return laspy.read(io.BytesIO(data), laz_backend=laspy.LazBackend.Lazrs)


@pytest.mark.parametrize("point_format", range(11))
def test_each_point_format_is_read_as_laspy_reads_it_and_survives_laz(point_format):
    data = las(point_format)
    cloud, theirs = parse(data), by_laspy(data)
    assert (cloud.xyz == theirs.xyz).all()
    assert list(cloud.fields) == list(theirs.point_format.dimension_names)[3:]
    for name, values in cloud.fields.items():
        assert np.array_equal(values, theirs[name], equal_nan=True), name
    packed = written(cloud.stream(), "laz")[0]
    assert by_laspy(packed).points.array.tobytes() == theirs.points.array.tobytes()
    assert written(stream_of(packed), "las") == (data, [])


def test_a_file_without_points_comes_back():
    data = las(6, 0)
    assert restored(data, "a.las") == data
    assert len(by_laspy(restored(las(6, 0, compress=True), "a.laz"))) == 0


def test_changed_points_get_a_true_header_and_keep_the_vlrs():
    cloud = parse(las(7))
    part = dataclasses.replace(cloud, xyz=cloud.xyz[:9] + 1, fields={"intensity": cloud.fields["intensity"][:9]})
    theirs = by_laspy(written(part.stream(), "las")[0])
    assert np.allclose(theirs.xyz, part.xyz, rtol=0, atol=1e-6)
    assert np.allclose([theirs.header.mins, theirs.header.maxs], [part.xyz.min(0), part.xyz.max(0)], rtol=0, atol=1e-6)
    assert (theirs.vlrs[0].string, theirs.evlrs[0].record_data) == ('PROJCS["made up"]', b"kept")


@pytest.mark.parametrize("format", ["las", "laz"])
def test_laspy_reads_a_cloud_from_elsewhere_with_every_field(format):
    cloud = painted()
    data, losses = written(cloud.stream(), format)
    theirs = by_laspy(data)
    assert (np.abs(theirs.xyz - cloud.xyz).max() < 1e-9, losses) == (True, [])
    assert (theirs.red == 257 * cloud.fields["red"].astype(int)).all()
    for name, own in (("intensity", "intensity"), ("NormalZ", "nz"), ("label", "label")):
        assert (theirs[name] == cloud.fields[own]).all()


def test_decimals_set_the_scale_and_any_rounding_is_said():
    xyz = np.array([[500000.01, 4649776.22, 3.125], [500090.02, 4649777.23, 4]])
    data, losses = written(pcodec.Cloud(xyz).stream(), "las")
    assert (by_laspy(data).header.scales.tolist(), losses) == ([0.01, 0.01, 0.001], [])
    losses = written(pcodec.Cloud(np.vstack([xyz / 7, [np.nan] * 3])).stream(), "las")[1]
    assert losses == ["the coordinates' digits below 1e-08", "the points with no finite position"]


def test_values_that_do_not_fit_a_las_field_become_extra_bytes():
    fields = {"classification": np.array([1, 300]), "intensity": np.array([-5, 9], np.int16)}
    theirs = by_laspy(written(pcodec.Cloud(np.eye(3)[:2], fields).stream(), "las")[0])
    assert (theirs["classification_"].tolist(), theirs["intensity_"].tolist()) == ([1, 300], [-5, 9])


@pytest.mark.parametrize("data", [las(1, 5, extra=False), las(6, 5), las(3, 5, True), las(6, 5, True)], ids=range(4))
def test_a_file_cut_short_is_refused(data):
    for length in range(4, len(data) - 16, 7):  # a LAZ file's last bytes are an index, which no point needs
        with pytest.raises(FormatError):
            parse(data[:length])


def test_sizes_that_lazrs_would_reserve_memory_for_are_checked_first():
    data = las(6, 5, True, extra=False)
    (start,) = struct.unpack_from("<I", data, 96)
    (table,) = struct.unpack_from("<Q", data, start)
    for place, cause in ((start + 8 + 30 + 4, "chunk reaches past"), (table + 4, "table of LAZ chunks")):
        with pytest.raises(FormatError, match=cause):
            parse(data[:place] + b"\xff" * 4 + data[place + 4 :])


def test_wave_packets_of_several_scanner_channels_are_never_garbled():
    cloud = parse(las(9))
    cloud.fields["scanner_channel"][:] = np.random.default_rng(0).integers(4, size=len(cloud))
    try:
        assert_same(parse(written(cloud.stream(), "laz")[0]), cloud)
    except CloudError as error:
        assert "write them as .las" in str(error)  # noqa: PT017 - a later lazrs may get them right


def test_a_scale_of_zero_is_refused():
    data = las()
    with pytest.raises(FormatError, match="a scale is zero"):
        parse(data[:131] + bytes(8) + data[139:])


@pytest.mark.parametrize("options", [["--quality", 7], ["--points", 2048]])
def test_a_lossy_copy_keeps_the_records_before_and_after_the_points(run, options):
    save("a.laz", las(6, 3000, compress=True, extra=False))
    (record,) = run("compress", "a.laz", "--json", *options).records
    assert run("decompress", "a.pcz").status == 0
    copy = laspy.read("a.decoded.laz")
    assert [each.record_data for each in copy.evlrs] == [b"kept"]
    assert copy.vlrs[0].description == "a place"
    assert np.abs(copy.xyz - pcodec.read("a.pcz").xyz).max() < record["rms_error"] / 1000
