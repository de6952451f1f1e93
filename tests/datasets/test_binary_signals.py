"""Binary signal files, each written by its own library, and the limits on all files."""

import contextlib
import gzip
import io
import json
import pickle
import struct
import zipfile
import zlib

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import soundfile
from nptdms import ChannelObject, TdmsWriter

from toolwear.errors import InputError, TooLargeError
from toolwear.formats import signal_files
from toolwear.formats.recording import classify_columns
from toolwear.formats.signal_files import read_columns, read_recording, read_signals, signals_from
from toolwear.process import Process

SIGNALS = np.random.default_rng(0).integers(-100, 100, (2, 200)) / 128
X, Y = SIGNALS
TIME = np.arange(200) / 1000
PROCESS = Process(300, 100, sample_rate_hz=1000, channels=("fx", "fy"))


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def npy(array):
    return written(lambda file: np.save(file, array))


def npz(*arrays, **named):
    return written(lambda file: np.savez_compressed(file, *arrays, **named))


def mat(variables, **options):
    return written(lambda file: scipy.io.savemat(file, variables, **options))


def hdf5(fill, **options):
    def write(file):
        with h5py.File(file, "w", **options) as root:
            fill(root)

    return written(write)


def tdms(step_s=0.001):
    def write(file):
        with TdmsWriter(file) as writer:
            for half in np.split(SIGNALS, 2, axis=1):
                stated = {"wf_increment": step_s, "unit_string": "N"}
                writer.write_segment([ChannelObject("cut", n, half[i], stated) for n, i in (("Fy", 1), ("Fx", 0))])

    return written(write)


def wav(subtype, rate_hz=1000, kind="WAV"):
    return written(lambda file: soundfile.write(file, SIGNALS.T, rate_hz, subtype, format=kind))


def parquet(frame, **attributes):
    frame.attrs = attributes
    return written(frame.to_parquet)


def groups(root, rate_hz=1000):
    root.attrs["sample_rate"] = rate_hz
    root["forces/Fy"], root["forces/Fx"], root["operator"] = Y, X, "Kim"
    root["forces/Fx"].attrs["units"] = "N"


def labelled_matrix(root):
    root.create_dataset("data", data=SIGNALS[::-1].T, compression="gzip").attrs["columns"] = ["Fy", "Fx"]


def matlab_73(root):
    root["data"] = SIGNALS[::-1]
    for name in ("Fy", "Fx"):
        root[f"#refs#/{name}"] = np.array([[ord(letter)] for letter in name], "u2")
        root[f"#refs#/{name}"].attrs["MATLAB_class"] = np.bytes_("char")
    root["names"] = np.array([[root["#refs#/Fy"].ref], [root["#refs#/Fx"].ref]], h5py.ref_dtype)


FILES = {
    "npy": npy(SIGNALS.T),
    "npy, a row a channel": npy(SIGNALS),
    "npy, big-endian float32": npy(np.ascontiguousarray(SIGNALS.T, ">f4")),
    "npy with times": npy(np.column_stack([TIME, X, Y])),
    "npy with fields": npy(np.rec.fromarrays([Y, TIME, X], names="Fy,t,Fx")),
    "npz": npz(FY=Y, FX=X, fs=1000),
    "npz with no names": npz(X, Y),
    "npz with a matrix and times": npz(data=SIGNALS, time=TIME),
    "npz with a matrix and its names": npz(data=SIGNALS[::-1], channels=["fy", "fx"]),
    "MATLAB 4": mat({"Fx": X, "Fy": Y}, format="4"),
    "MATLAB 5": mat({"Fy": Y, "Fx": X[:, None], "Fs": 1000, "note": "dry", "gains": [1, 2, 5]}),
    "MATLAB 7": mat({"Fy": Y, "Fx": X}, do_compression=True),
    "MATLAB struct": mat({"cut": {"forces": {"Fy": Y, "Fx": X}, "dt": 0.001}}),
    "MATLAB matrix with names": mat({"data": SIGNALS[::-1].T, "colheaders": np.array(["Fy", "Fx"], object)}),
    "MATLAB structs with values": mat({"Fy": {"values": Y, "unit": "N"}, "Fx": {"values": X, "unit": "N"}}),
    "MATLAB struct array": mat({"ch": np.array([("Fy", Y), ("Fx", X)], [("name", object), ("data", object)])}),
    "MATLAB 7.3": b"MATLAB 7.3 MAT-file".ljust(512) + hdf5(matlab_73, userblock_size=512)[512:],
    "HDF5": hdf5(groups),
    "HDF5 with a user block": hdf5(groups, userblock_size=1024),
    "HDF5 matrix with names": hdf5(labelled_matrix),
    "HDF5 table": hdf5(lambda root: root.create_dataset("table", data=np.rec.fromarrays([Y, X], names="Fy,Fx"))),
    "Parquet": parquet(pd.DataFrame({"note": "dry", "Fy [N]": Y, "Fx": X.astype("f4")})),
    "Parquet with dates": parquet(pd.DataFrame({"Fy": Y, "Fx": X}, pd.date_range("2027", periods=200, freq="ms"))),
    "Parquet with no names": parquet(pd.DataFrame(SIGNALS.T)),
    "TDMS": tdms(),
    "WAV, 16 bits": wav("PCM_16"),
    "WAV, 24 bits": wav("PCM_24"),
    "WAV, float": wav("FLOAT"),
    "FLAC": wav("PCM_16", kind="FLAC"),
    "gzipped npy": gzip.compress(npy(SIGNALS)),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_kind_gives_the_same_samples(kind):
    signals = read_signals(FILES[kind], "pass.mat", PROCESS)
    np.testing.assert_array_equal(signals, SIGNALS)
    assert signals.dtype == np.float64
    assert signals.flags.c_contiguous


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("share", [0.1, 0.55, 0.93])
def test_a_truncated_file_names_itself(kind, share):
    data = FILES[kind]
    with pytest.raises(InputError, match=r"^pass\.mat: it is .*truncated"):
        read_signals(data[: int(share * len(data))], "pass.mat", PROCESS)


@pytest.mark.parametrize("kind", [kind for kind in FILES if "HDF5" not in kind and "7.3" not in kind])
def test_a_file_with_damaged_bytes_is_read_or_refused(kind):
    random, refused = np.random.default_rng(1), 0
    for _ in range(40):
        data = np.frombuffer(FILES[kind], np.uint8).copy()
        data[random.integers(0, 300, 4) * random.choice([1, -1])] = random.integers(0, 256, 4)
        try:
            assert len(read_signals(data.tobytes(), "pass.mat", PROCESS)) == 2
        except InputError as error:
            refused += str(error).startswith("pass.mat: ")
    assert refused


@pytest.mark.parametrize(
    "data",
    [
        wav("PCM_16", rate_hz=2500),
        tdms(step_s=0.0004),
        npz(fx=X, fy=Y, sample_rate_hz=2500),
        npy(np.column_stack([TIME * 0.4, X, Y])),
        mat({"Fx": X, "Fy": Y, "Fs": 2500}),
        hdf5(lambda root: groups(root, 2500)),
        parquet(pd.DataFrame({"fx": X, "fy": Y}), sample_rate_hz=2500),
    ],
    ids=["WAV", "TDMS", "npz", "npy", "MATLAB", "HDF5", "Parquet"],
)
def test_a_rate_that_contradicts_the_process_is_named(data):
    with pytest.raises(InputError, match=r"2500 Hz, and process\.yaml says 1000 Hz"):
        read_signals(data, "pass", PROCESS)


def test_units_are_read_from_attributes():
    for kind in ("HDF5", "TDMS", "MATLAB structs with values"):
        with pytest.raises(InputError, match="fx is in N"):
            read_signals(FILES[kind], "pass", Process(300, 100, channels=("fx",), units={"fx": "kN"}))


def test_one_channel_of_a_stereo_file_is_chosen_by_number_or_name():
    for process in (Process(300, 100, channels=("ch2",)), Process(300, 100, channels=("air",), columns={"air": 2})):
        np.testing.assert_array_equal(read_signals(wav("PCM_16"), "pass", process), [Y])


def test_ramps_are_channels_where_the_process_needs_them():
    ramps = np.arange(200.0).reshape(2, 100)
    np.testing.assert_array_equal(read_signals(npy(ramps), "pass", PROCESS), ramps)
    assert len(classify_columns(read_columns(npy(ramps), "pass")).channels) == 2


def test_an_empty_first_channel_is_a_bad_signal_and_no_error():
    signals = np.array([np.full(200, np.nan), Y])
    np.testing.assert_array_equal(read_signals(npy(signals), "pass", PROCESS), signals)


def test_a_null_in_parquet_is_an_empty_sample():
    frame = pd.DataFrame({"fx": pd.array([1, None, 3], "Int16"), "fy": pd.array([None, 0.5, 1], "Float32")})
    np.testing.assert_array_equal(read_signals(parquet(frame), "pass", PROCESS), [[1, np.nan, 3], [np.nan, 0.5, 1]])


class Trap:
    """Unpickling it creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_nothing_is_unpickled(tmp_path):
    trap = np.array([Trap(tmp_path / "sprung")])
    for data in (npy(trap), npz(fx=trap), pickle.dumps(trap)):
        with pytest.raises(InputError, match="pickle"):
            read_signals(data, "pass.npy", PROCESS)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_hdf5_never_opens_another_file(tmp_path, way):
    other, raw = tmp_path / "other.h5", tmp_path / "other.bin"
    other.write_bytes(FILES["HDF5"])
    X.tofile(raw)
    with h5py.File(tmp_path / "pass.h5", "w") as root:
        root["fy"] = Y
        if way == "link":
            root["fx"] = h5py.ExternalLink(other, "forces/Fx")
        elif way == "storage":
            root.create_dataset("fx", X.shape, float, external=[(str(raw), 0, X.nbytes)])
        else:
            layout = h5py.VirtualLayout(X.shape, float)
            layout[:] = h5py.VirtualSource(other, "forces/Fx", X.shape)
            root.create_virtual_dataset("fx", layout)
    with pytest.raises(InputError, match="fx keeps its values in another file"):
        read_signals((tmp_path / "pass.h5").read_bytes(), "pass.h5", PROCESS)


@pytest.mark.parametrize(
    "make",
    [
        lambda zeros: gzip.compress(b"0.000000\n" * len(zeros)),
        lambda zeros: gzip.compress(b"0\n" * len(zeros)),
        lambda zeros: npz(fx=zeros),
        lambda zeros: npz(fx=zeros.astype("i1")),
        lambda zeros: mat({"cut": {"fx": zeros}}, do_compression=True),
        lambda zeros: hdf5(lambda root: root.create_dataset("fx", (2**40,), float, chunks=(1024,))),
        lambda zeros: hdf5(lambda root: root.create_dataset("fx", (9,), float, chunks=(2**24,), maxshape=(None,))),
        lambda zeros: parquet(pd.DataFrame({"fx": zeros})),
        lambda zeros: written(lambda file: soundfile.write(file, zeros, 1000, format="FLAC")),
    ],
    ids=["gzip", "short cells", "npz", "npz of bytes", "MATLAB", "HDF5", "HDF5 chunk", "Parquet", "FLAC"],
)
def test_a_file_that_expands_past_the_limit_is_refused(make, monkeypatch):
    monkeypatch.setattr(signal_files, "EXPANDED_BYTES", 2**20)
    with pytest.raises(TooLargeError, match="pass: it expands past the limit of 1 MiB"):
        read_signals(make(np.zeros(2**18)), "pass", PROCESS)


def test_a_matlab_cell_array_that_claims_billions_of_cells_is_refused():
    data = bytearray(mat({"cells": np.array([X, Y[:5]], object)}))
    struct.pack_into("<ii", data, 128 + 8 + 16 + 8, 50_000, 50_000)
    packed = zlib.compress(data[128:])
    with pytest.raises(InputError, match="damaged"):
        read_signals(bytes(data[:128]) + struct.pack("<II", 15, len(packed)) + packed, "pass.mat", PROCESS)


def test_a_damaged_heap_in_hdf5_is_refused_before_the_library_loops_over_it():
    data = bytearray(FILES["HDF5"])
    data[data.index(b"GCOL") + 24] = 200
    with pytest.raises(InputError, match="a heap is damaged"):
        read_signals(bytes(data), "pass.h5", PROCESS)


def workbook(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("xl/workbook.xml", "")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n" + bytes(50), "a picture"),
        (written(workbook), "a workbook"),
        (np.random.default_rng(0).bytes(5000), "no signal file of a known kind"),
        (b"version https://git-lfs.github.com/spec/v1\nsize 12\n", "Git LFS pointer"),
        (npy(np.array(["a", "b"])), "no samples"),
        (npy(SIGNALS * 1j), "real numbers"),
        (npy(np.empty((0, 2))), "no samples"),
        (npz(fx=X, fy=Y[:-1]), "fx has 200 samples and fy has 199"),
    ],
    ids=["picture", "workbook", "noise", "pointer", "words", "complex", "no rows", "lengths"],
)
def test_the_wrong_kind_of_file_names_itself_and_the_cause(data, cause):
    with pytest.raises(InputError, match=rf"^pass\.csv: .*{cause}") as error:
        read_signals(data, "pass.csv", PROCESS)
    assert error.value.field == "file"


def test_json_channels_match_by_name_and_keep_their_nulls():
    signals = signals_from({"other": "rubbish", "F Y": [3, None], "Fx": np.array([1.0, 2.0])}, PROCESS, 1000)
    np.testing.assert_array_equal(signals, [[1, 2], [3, np.nan]])


@pytest.mark.parametrize(
    ("channels", "rate_hz", "field"),
    [
        ({"fx": [1]}, None, "signals.fy"),
        ({"fx": [1], "fy": [1, 2]}, None, "signals.fy"),
        ({"fx": ["n/a"], "fy": [1]}, None, "signals.fx"),
        ({"fx": [[1]], "fy": [1]}, None, "signals.fx"),
        ({"fx": None, "fy": [1]}, None, "signals.fx"),
        ({"fx": [10**400], "fy": [1]}, None, "signals.fx"),
        ({"fx": [1], "fy": [1]}, 2500, "sample_rate_hz"),
    ],
)
def test_bad_json_signals_name_their_field(channels, rate_hz, field):
    with pytest.raises(InputError) as error:
        signals_from(channels, PROCESS, rate_hz)
    assert error.value.field == field


def test_real_exports_read_as_worked_out_independently(public_formats):
    for name, expected in json.loads((public_formats / "expected.json").read_text(encoding="utf-8")).items():
        with pytest.raises(InputError, match="no samples") if "refuse" in expected else contextlib.nullcontext():
            found = read_recording(public_formats / name).summary()
            channels, rate_hz = found["channels"], expected["sample_rate_hz"]
            assert [each["name"] for each in channels] == expected["channels"]
            assert [each["unit"] for each in channels] == (expected["units"] or [None] * len(channels))
            assert found["sample_rate_hz"] == (rate_hz and pytest.approx(rate_hz, rel=1e-4))
            assert found["samples"] == expected["samples"]
            assert channels[0]["mean"] == pytest.approx(expected["mean_of_first_channel"], rel=1e-9)
