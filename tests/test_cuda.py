"""These run only where there is a GPU."""

import numpy as np
import pytest
import torch
from shapes import ellipsoid, ellipsoids, rms_error, save_hdf5

import pcodec
from pcodec.model.chamfer import chamfer
from pcodec.model.names import CAPSULE, PAPER_NETWORKS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("maker", ["cpu", "cuda"])
@pytest.mark.parametrize("options", [{}, {"points": 6000, "quality": 9, "effort": 3}])
def test_a_file_made_on_either_device_decodes_the_same_on_both(maker, options):
    data = pcodec.compress(ellipsoid(6000), device=maker, **options)
    on_cpu, on_gpu = (pcodec.decompress(data, device=device).xyz for device in ("cpu", "cuda"))
    assert np.allclose(on_cpu, on_gpu, atol=1e-4)
    assert rms_error(ellipsoid(6000), on_cpu) < 0.035


def test_the_chamfer_loss_is_the_same_on_both():
    a, b = torch.tensor(ellipsoids(2)), torch.tensor(ellipsoids(2, 1000, seed=1))
    torch.testing.assert_close(chamfer(a.cuda(), b.cuda()).cpu(), chamfer(a, b))


@pytest.mark.parametrize("model", [CAPSULE, *PAPER_NETWORKS])
def test_weights_trained_on_a_gpu_work_on_a_cpu(run, model):
    save_hdf5("set/train0.h5", ellipsoids(8))
    assert run("train", "--dataset", "set", "--model", model, "--epochs", 1, "--device", "cuda").status == 0
    data = pcodec.compress(ellipsoid(), points=2048, weights=f"{model}.safetensors", device="cuda")
    assert np.isfinite(pcodec.decompress(data, weights=f"{model}.safetensors", device="cpu").xyz).all()
