"""One cloud through each of pcodec's modes and each peer."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from pcodec import api
from pcodec.arrays import Floats
from pcodec.bench import peers
from pcodec.bench.peers import Codec
from pcodec.cloud import Cloud
from pcodec.errors import CloudError, OptionError
from pcodec.geometry.metrics import error_between
from pcodec.geometry.neighbours import spacing_of
from pcodec.geometry.sampling import distinct
from pcodec.model.routing import POINTS
from pcodec.progress import Track

QUALITIES = (1, 3, 5, 7, 9)
STEP_SPACINGS = (8, 2, 1 / 2, 1 / 8)
WARM_UP_POINTS = 5000


class Trial(NamedTuple):
    codec: Codec
    cloud: Cloud
    is_exact: bool


def contest(
    cloud: Cloud, qualities: Sequence[int], effort: int, keywords: dict[str, Any], track: Track
) -> dict[str, Any]:
    """Lossy codecs get the positions alone, since each holds other fields. Exact ones get everything."""

    def own(name: str, setting: str, **mode: Any) -> Codec:
        return Codec(
            f"pcodec {name}",
            setting,
            lambda cloud: api.compress(cloud, effort=effort, **mode, **keywords),
            lambda data: api.decompress(data, **keywords).xyz,
        )

    points = cloud.source_points()
    spacing = spacing_of(others) if len(others := distinct(points).astype(np.float64)) > 1 else 1
    steps = [_rounded(spacing * share) for share in STEP_SPACINGS]
    lossy = [own("--points", str(POINTS), points=POINTS)]
    lossy += [own("--quality", str(quality), quality=quality) for quality in qualities]
    lossy += [own("--precision", f"{step:g}", precision=step) for step in steps]
    lossy += [peers.draco(step, _corner(points, step)) for step in steps if peers.has_draco()]
    lossy += map(peers.laz, steps)
    exact = [own("--lossless", "", lossless=True), *map(peers.zstd, peers.ZSTD_LEVELS)]
    exact += [peers.exact_laz()] * bool(cloud.origin and cloud.origin.schema.scaling)
    trials = [Trial(codec, Cloud(points), False) for codec in lossy] + [Trial(codec, cloud, True) for codec in exact]
    rows, warm = [], set()
    for trial in track(trials, "Coding"):
        if trial.codec.name not in warm:
            _warm_up(trial)
            warm.add(trial.codec.name)
        rows.append(_row(trial, keywords["jobs"]))
    return {"points": len(cloud), "spacing": spacing, "results": rows}


def _rounded(step: float) -> float:
    """To one digit, as a person would type it."""
    return float(f"{step:.0e}")


def _corner(points: Floats, step: float) -> Floats:
    """The lowest of the grid that the others use."""
    return np.floor(points.min(axis=0).astype(np.float64) / step) * step


def _warm_up(trial: Trial) -> None:
    """Imports and compiling are paid once, and would fall on the first setting."""
    few, whole = slice(WARM_UP_POINTS), trial.cloud
    with suppress(CloudError, OptionError):
        part = Cloud(whole.xyz[few], {name: values[few] for name, values in whole.fields.items()})
        trial.codec.decode(trial.codec.encode(part))


def _row(trial: Trial, jobs: int | None) -> dict[str, Any]:
    codec, cloud, is_exact = trial
    row = {"codec": codec.name, "setting": codec.setting, "exact": is_exact}
    started = time.perf_counter()
    try:
        data = codec.encode(cloud)
    except (CloudError, OptionError) as error:
        return row | {"refused": error.cause}
    halfway = time.perf_counter()
    decoded = codec.decode(data)
    ended = time.perf_counter()
    rms, worst = (0.0, 0.0) if is_exact else error_between(cloud.xyz, decoded, jobs)
    return row | {
        "bytes": len(data),
        "bits_per_point": 8 * len(data) / len(cloud),
        "rms_error": rms,
        "max_error": worst,
        "encode_seconds": halfway - started,
        "decode_seconds": ended - halfway,
    }
