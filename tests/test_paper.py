import math

import numpy as np
import pytest
import torch
from shapes import ellipsoid, ellipsoids, rms_error, save_hdf5

import pcodec
from pcodec.model.entropy import Writer
from pcodec.model.loading import load_autoencoder
from pcodec.model.names import PAPER_NETWORKS
from pcodec.model.paper import decoders, encoders
from pcodec.model.paper.quantiser import DEFAULT_BYTES, calibrate


def test_squash_by_hand():
    assert decoders.squash(torch.tensor([[3.0, 4.0], [0, 0]])).flatten().tolist() == pytest.approx(
        [15 / 26, 20 / 26, 0, 0]
    )


def test_routing_by_hand():
    # Two inputs agree about output 0, each voting (1, 0). For output 1 they vote (0, 1) and (0, -1), which cancel.
    # Round 1: c = 1/2, s = 1, v = 1/2, so b = (1/2, 0).
    # Round 2: c = 1 / (1 + e^-0.5) = 0.62246, s = 1.24492, v = 1.54982 / 2.54982 = 0.60782, so b = (1.10782, 0).
    # Round 3: c = 1 / (1 + e^-1.10782) = 0.75172, s = 1.50344, v = 2.26034 / 3.26034 = 0.69328.
    votes = torch.tensor([[[[1.0, 0], [0, 1]], [[1, 0], [0, -1]]]])
    for rounds, length in ((1, 0.5), (2, 0.60782), (3, 0.69328)):
        assert decoders.route_by_agreement(votes, rounds).flatten().tolist() == pytest.approx(
            [length, 0, 0, 0], abs=1e-5
        )
    assert decoders.route_by_agreement(votes)[0, 0, 0] == pytest.approx(0.69328, abs=1e-5)


def test_smoothing_pulls_along_whole_edges_and_not_across_torn_ones():
    points, torn = torch.zeros(1, 45, 45, 3), torch.zeros(1, 45, 45, 2)
    points[0, 10, 10], torn[0, 11:], torn[0, :, 11:] = 1, 1, decoders.EDGE_REACH / 2**0.5
    smoothed = decoders.smooth(points.flatten(1, 2), torn.flatten(1, 2)).reshape(45, 45, 3)[..., 0]
    assert [smoothed[9, 10], smoothed[11, 10], smoothed[10, 11]] == pytest.approx([0.5, 0, 0.5 * math.exp(-0.5)])
    assert smoothed.sum() == pytest.approx(1)


def test_the_quick_layers_equal_their_plain_forms():
    torch.manual_seed(0)
    features, code = torch.randn(2, 30, 8, requires_grad=True), torch.randn(2, 512)
    near = torch.randint(30, (2, 30, 4))
    pooled, coded = encoders.PooledLinear(8, 16), decoders.CodedPerceptron(8, 3)
    joined = torch.cat([features, code[:, None].expand(-1, 30, -1)], -1)
    for quick, plain in (
        (pooled(features), (features @ pooled.weight.T + pooled.bias).amax(1)),
        (encoders._max_over_neighbours(features, near), torch.stack([features[i][near[i]].amax(1) for i in (0, 1)])),
        (coded(features, code), coded.rest(coded.first(joined).relu())),
    ):
        torch.testing.assert_close(quick, plain)
        torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), features) for each in (quick, plain)))


def test_calibration_spends_the_default_bytes():
    random = np.random.default_rng(0)
    codes = random.logistic(random.normal(size=512), random.uniform(0.1, 1, 512), (300, 512))
    fitted = calibrate(codes)
    levels = np.round((codes[0] - fitted["mean"]) / fitted["step"]).astype(int)
    writer = Writer(fitted["frequencies"])
    writer.logistic(levels, 0 * levels, fitted["log_scales"])
    assert len(writer.finish()) == pytest.approx(DEFAULT_BYTES, rel=0.06)


@pytest.mark.parametrize("name", PAPER_NETWORKS)
def test_each_network_trains_and_its_weights_work_in_the_codec(run, name):
    save_hdf5("set/train0.h5", ellipsoids(5, 256))
    assert run("train", "--dataset", "set", "--model", name, "--epochs", 1, "--batch-size", 2).status == 0
    weights, source = f"{name}.safetensors", ellipsoid(256, dtype=np.float64)
    pcodec.write("a.ply", source * 30 + 4e6)
    run("compress", "a.ply", "--weights", weights).assert_refused("--points 2048")
    assert run("compress", "a.ply", "--points", 2048, "--weights", weights).status == 0
    assert run("decompress", "a.pcz", "--weights", weights).status == 0
    decoded = (pcodec.read("a.decoded.ply").xyz - 4e6) / 30
    assert len(decoded) == pcodec.info("a.pcz")["points"] == (2025 if name in ("foldingnet", "tearingnet") else 2048)
    assert rms_error(load_autoencoder(weights).unquantised([source])[0], decoded) < 0.05
