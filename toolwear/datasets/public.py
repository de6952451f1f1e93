"""Public data sets, from their published layouts into dataset folders."""

import contextlib
import csv
import dataclasses
import gzip
import math
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from natsort import natsorted
from tqdm import tqdm

from toolwear.datasets.dataset import Row, write_passes
from toolwear.errors import InputError
from toolwear.formats.signal_files import EXPANDED_BYTES, file_bytes, read_signals
from toolwear.passes import Pass
from toolwear.process import Process, write_process

_NASA_CHANNELS = {
    "smcAC": "current_ac",
    "smcDC": "current_dc",
    "vib_table": "vibration_table",
    "vib_spindle": "vibration_spindle",
    "AE_table": "emission_table",
    "AE_spindle": "emission_spindle",
}
_NASA_FIELDS = ("case", "run", "VB", "time", "DOC", "feed", "material")
_NASA_MATERIALS = {1: "cast iron", 2: "steel"}
NASA_MILL = Process(
    severe_above_um=500,
    medium_above_um=200,
    sample_rate_hz=250,
    # The published figures come from a copy without the sixth channel. The files hold it, for whoever lists it here.
    channels=tuple(_NASA_CHANNELS.values())[:5],
    settings=("depth_mm", "feed_mm_per_rev", "material"),
    spindle_rpm=826,
    teeth=6,
)

_PHM_CHANNELS = ("force_x", "force_y", "force_z", "vib_x", "vib_y", "vib_z", "ae_rms")
_PHM_STATISTICS = ("mean", "std", "var", "max", "min", "rms", "peak2peak", "sum", "kurtosis", "skewness")
PHM_SIGNALS = Process(severe_above_um=150, medium_above_um=100, sample_rate_hz=50_000, channels=_PHM_CHANNELS, teeth=3)
PHM_INDICATORS = Process(150, 100, indicators=tuple(f"{c}_{s}" for c in _PHM_CHANNELS for s in _PHM_STATISTICS))


def import_nasa_mill(source: Path, folder: Path) -> list[Row]:
    """Each case is a tool and each run a pass. The published time is read as minutes."""
    rows: list[Row] = []
    with _staged(folder) as stage:
        for run in tqdm(_nasa_runs(source), desc="Converting", unit="pass", disable=None, leave=False):
            try:
                case, number, wear_mm, minutes, depth, feed, material = (float(run[n].item()) for n in _NASA_FIELDS)
                samples = np.column_stack([run[name].ravel() for name in _NASA_CHANNELS])
                settings = {"depth_mm": depth, "feed_mm_per_rev": feed, "material": _NASA_MATERIALS[int(material)]}
                pass_ = Pass(f"case{int(case):02}", int(number), settings, tool_age_s=60 * minutes)  # type: ignore[arg-type]
            except (ValueError, KeyError):
                raise InputError(
                    f"{source}: mill({len(rows) + 1}) is not as published. Fetch the file again."
                ) from None
            file = stage / "signals" / pass_.tool / f"{pass_.number:02}.csv.gz"
            file.parent.mkdir(parents=True, exist_ok=True)
            with gzip.GzipFile(file, "wb", compresslevel=4, mtime=0) as packed:
                np.savetxt(packed, samples, "%.6g", ",", header=",".join(_NASA_CHANNELS.values()), comments="")
            rows.append(Row(pass_, file, None if math.isnan(wear_mm) else round(1000 * wear_mm, 6), recorded=True))
        write_process(stage / "process.yaml", NASA_MILL)
        write_passes(stage, NASA_MILL, rows)
    return rows


def _nasa_runs(source: Path) -> np.ndarray:
    from toolwear.formats import matlab

    data = file_bytes(source)
    try:
        mill = matlab.load(data, EXPANDED_BYTES).get("mill") if data.startswith(b"MATLAB 5") else None
    except Exception as error:
        raise InputError(f"{source} is truncated or damaged ({error}). Fetch it again.") from error
    if mill is None or not {*_NASA_FIELDS, *_NASA_CHANNELS} <= set(mill.dtype.names or ()):
        raise InputError(f"{source} holds no struct array mill with the published fields. Name NASA's mill.mat.")
    return np.ravel(mill)


def import_phm2010(source: Path, folder: Path, *, signals: bool = False) -> list[Row]:
    """The cutters that have a wear file. Each cut becomes ten statistics a channel, or with `signals` is kept whole."""
    wear_files = {path.name.removesuffix("_wear.csv"): path for path in natsorted(source.rglob("c*_wear.csv"))}
    if not wear_files:
        raise InputError(
            f"{source} holds no file such as c1_wear.csv. Name the folder that the PHM data was unpacked in."
        )
    files = {
        (f"c{match[1]}", int(match[2])): path
        for path in source.rglob("c_*_*.csv")
        if (match := re.fullmatch(r"c_(\d+)_(\d+)", path.stem))
    }
    cuts = [(tool, *cut) for tool, path in wear_files.items() for cut in _phm_wear(path)]
    process, rows = PHM_SIGNALS if signals else PHM_INDICATORS, []
    with _staged(folder) as stage:
        for tool, number, wear_um in tqdm(cuts, desc="Converting", unit="pass", disable=None, leave=False):
            if not (path := files.get((tool, number))):
                raise InputError(
                    f"{source} lacks c_{tool[1:]}_{number:03}.csv, which has a wear. Unpack the data again."
                )
            samples = read_signals(file_bytes(path), str(path), PHM_SIGNALS)
            row = Row(Pass(tool, number), None, wear_um, recorded=True)
            if signals:
                file = stage / "signals" / tool / f"{number:03}.npy"
                file.parent.mkdir(parents=True, exist_ok=True)
                np.save(file, samples.T.astype(np.float32))
                rows.append(dataclasses.replace(row, file=file))
            else:
                values = (float(f"{value:.7g}") for channel in samples for value in _statistics(channel))
                indicators = dict(zip(process.indicators, values, strict=True))
                rows.append(dataclasses.replace(row, pass_=Pass(tool, number, indicators=indicators)))
        write_process(stage / "process.yaml", process)
        write_passes(stage, process, rows)
    return rows


def _phm_wear(path: Path) -> list[tuple[int, float]]:
    try:
        table = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines(), skipinitialspace=True)
        return [(int(row["cut"]), max(float(row[f"flute_{i}"]) for i in (1, 2, 3))) for row in table]
    except (KeyError, ValueError, TypeError, csv.Error):
        raise InputError(f"{path} is not a table of cut, flute_1, flute_2 and flute_3. Fetch it again.") from None


def _statistics(samples: np.ndarray) -> tuple[float, ...]:
    """In the order of `_PHM_STATISTICS`. Moments are those of the population, and the kurtosis is the excess."""
    mean, variance, high, low = samples.mean(), samples.var(), samples.max(), samples.min()
    std, rms = math.sqrt(variance), math.sqrt(variance + mean**2)
    standard = (samples - mean) / (std or math.nan)
    square = standard * standard
    kurtosis, skewness = np.mean(square * square) - 3, np.mean(square * standard)
    return mean, std, variance, high, low, rms, high - low, samples.sum(), kurtosis, skewness


@contextlib.contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    """A folder that takes its name only when it is complete."""
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty, and is left as it is. Choose another folder with --out.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".import-") as scratch:
            yield Path(scratch)
            folder.mkdir(exist_ok=True)
            for path in Path(scratch).iterdir():
                shutil.move(path, folder)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another folder with --out.") from None
