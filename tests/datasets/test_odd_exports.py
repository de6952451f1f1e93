"""Exports with more in them than a table of samples: each is read as its author meant, or refused with its cause."""

import io
import struct

import h5py
import nptdms
import numpy as np
import pytest
import soundfile

from toolwear.errors import InputError
from toolwear.formats.signal_files import read_recording

X, Y = 100 + np.tile([1.5, -1.5, 0.5, -0.5], 16), -40 + np.tile([0.25, -0.25], 32)
HEADER = "Time [s],Fx,Fy\n"


def rows(template="{t},{x},{y}", count=64, step=0.001, start=0):
    values = ({"i": i, "t": round(start + i * step, 9), "x": X[i % 64], "y": Y[i % 64]} for i in range(count))
    return "".join(template.format(**each) + "\n" for each in values)


@pytest.fixture
def read(tmp_path):
    def read_back(content):
        (tmp_path / "export").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_recording(tmp_path / "export")

    return read_back


EXTRAS = {
    "a start as a date": ("2027-01-02 06:00:00\n" + rows("{x}\t{y}"), ""),
    "a start as six numbers": ("2027 01 02 06 00 00\n" + rows("{x} {y}"), ""),
    "a start in seconds since 1970": ("1798000000.0,1798000000.0\n" + rows("{x},{y}"), ""),
    "ranges below the units": ("Time,Fx,Fy\ns,N,N\n,1000,1000\n" + rows(), "line 3 is unlike"),
    "column numbers below the units": ("Time,Fx,Fy\ns,N,N\n0,1,2\n" + rows(start=0.001), "line 3 is unlike"),
    "column numbers and no times": ("Fx,Fy\nN,N\n1,2\n" + rows("{x},{y}"), "line 3 is unlike"),
    "rates below the units": ("Fx,Fy\nN,N\n100,100\n" + rows("{x},{y}"), "line 3 is unlike"),
    "a lone rate": ("Fx,Fy\nN,N\n1000\n" + rows("{x},{y}"), "line 3 is unlike"),
    "offsets and gains": ("Time,Fx,Fy\ns,N,N\n0,0.5,0.5\n1,99.5,9.5\n" + rows(), "line 3, 4 is unlike"),
    "results above the samples": (HEADER + "RMS,100,40\nStd dev,1.1,0.2\n" + rows(), "line 3 is unlike"),
    "a start as two numbers": ("20270102 060000\n" + rows("{x} {y}"), "line 1 is unlike"),
    "a start with its milliseconds apart": ("2027-01-02,06:00:00,100\n" + rows("{i},{x},{y}"), "line 1 is unlike"),
    "a sum right below": ("Fx,Fy\n" + rows("{x},{y}") + "6400,-2560\n", "a mean or a sum"),
    "a sum with no label": (HEADER + rows() + ",,\n,6400,-2560\n", "a mean or a sum"),
    "a sum with no times above it": ("Fx,Fy\n" + rows("{x},{y}") + "\n6400,-2560\n", "a mean or a sum"),
    "results with short labels": (HEADER + rows() + "Ø,100,-40\nSD,1,1\n", "a mean or a sum"),
    "a mean right beside a row": (HEADER + rows().replace("\n", ",mean,100\n", 1), "beside the table in line 2"),
    "another table above": ("Time,Ax\n" + rows("{t},{x}") + "\n" + HEADER + rows(), "of another table"),
    "strings padded with zeros": ("Time [s],Fx,Fy,state\n" + rows("{t},{x},{y},RUN\0\0"), "state (text)"),
    "a heartbeat": ("Fx,Fy,alive\n" + rows("{x},{y},ON").replace("-40.25,ON", "-40.25,OFF"), "alive (text)"),
    "a record number with a unit": ("Time,RECORD,Fx,Fy\ns,RN,N,N\n" + rows("{t},{i},{x},{y}"), ""),
    "a word among the times": (HEADER + rows().replace("0.03,", "soon,"), "its times are left out: in line 32"),
}


@pytest.mark.parametrize("name", EXTRAS)
def test_what_is_no_sample_is_left_out(read, name):
    text, note = EXTRAS[name]
    recording = read(text)
    assert [each.values.tolist() for each in recording.channels] == [X.tolist(), Y.tolist()]
    assert note in " ".join(recording.notes)
    assert bool(note) == bool(recording.notes)


@pytest.mark.parametrize(
    "text",
    [
        "Fx,Fy\n0,0\n" + rows("{x},{y}"),
        "Fx,Fy\n100,-40\n" + rows("{x},{y}"),
        HEADER + "0,9000,9000\n" + rows(start=0.001),
        "Fx,Fy\n" + rows("{x},{y}") + "9000.5,-40\n",
    ],
    ids=["zeros", "whole numbers", "a shock at its time", "a spike in one channel"],
)
def test_an_odd_first_or_last_sample_is_kept(read, text):
    recording = read(text)
    assert (recording.samples, recording.notes) == (65, [])


@pytest.mark.parametrize(
    ("line", "rate_hz"),
    [
        ("Sample rate: 10 000 Hz", 10_000),
        ("Abtastrate: 25'600", 25_600),
        ("Sample rate: 1 MHz", 1e6),
        ("Sample Rate,50kSa/s", 50_000),
        ("Sample Rate (kS/s),2.5", 2500),
        ("fs = 10k", 10_000),
        ("Sampling rate: 2 ms", 500),
        ("Sample interval [msec]: 0.01", 100_000),
        ("Sampling rate: 2500 per channel", 2500),
        ("Sampling rate divider: 10", None),
    ],
)
def test_a_stated_rate_is_read_with_its_unit(read, line, rate_hz):
    assert read(f"{line}\nFx,Fy\n" + rows("{x},{y}")).sample_rate_hz == rate_hz


@pytest.mark.parametrize(
    ("header", "start"),
    [
        ("ts", 1_798_000_000_000),
        ("uptime_ms", 5000),
        ("Zeit in Millisekunden", 0),
        ("时间(毫秒)", 0),
        ("Time unit: ms\nTime", 0),
    ],
)
def test_times_in_milliseconds_give_their_rate(read, header, start):
    recording = read(f"{header},Fx\n" + rows("{t},{x}", step=0.5, start=start))
    assert (recording.sample_rate_hz, len(recording.channels), recording.notes) == (2000, 1, [])


def test_a_unit_beside_its_variable_counts(read):
    np.savez(data := io.BytesIO(), t=np.arange(64) / 2, t_unit="ms", Fx=X)
    assert read(data.getvalue()).sample_rate_hz == 2000


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Time,Force,Force\n,X,Y\ns,N,N\n", ["Force X", "Force Y"]),
        ("s,N,N\nTime,Fx,Fy\n", ["Fx", "Fy"]),
        ("时间（s）,Fx（N）,Fy（N）\n", ["Fx", "Fy"]),
    ],
)
def test_names_and_units_of_a_header(read, header, names):
    recording = read(header + rows())
    assert [(each.name, each.unit) for each in recording.channels] == [(name, "N") for name in names]
    assert (recording.sample_rate_hz, recording.notes) == (1000, [])


def test_the_header_of_a_twincat_scope(read):
    facts = {"Name": ("Fx", "Fy"), "Data-Type": ("REAL64",) * 2, "SampleTime[ms]": (2, 2), "Unit": ("(None)",) * 2}
    header = "".join(f"{label}\t{first}\t{label}\t{second}\n" for label, (first, second) in facts.items())
    recording = read(f"Name\tScope YT\n\n{header}\n" + rows("{t}\t{x}\t{t}\t{y}", step=2) + "EOF\n")
    assert ([each.name for each in recording.channels], recording.sample_rate_hz) == (["Fx", "Fy"], 500)


@pytest.mark.parametrize("word", ["UNAVAILABLE", "OVER", "Bad"])
def test_a_loggers_word_for_no_value_is_no_unit(read, word):
    channels = read(f"Fx,Fy\n{word},{word}\n" + rows("{x},{y}")).summary()["channels"]
    assert [(each["unit"], each["empty_samples"]) for each in channels] == [(None, 1)] * 2


@pytest.mark.parametrize(
    ("heading", "start", "step"),
    [
        ("time", 0, 105),
        ("tick", 500, 2),
        ("Time [10^-3 s]", 0, 0.5),
        ("Time (1e-3 s)", 0, 0.5),
        ("Time", 46398.25, 1 / 86_400),
    ],
)
def test_times_that_may_be_in_another_unit_give_no_rate(read, heading, start, step):
    recording = read(f"{heading},Fx\n" + rows("{t},{x}", step=step, start=start))
    assert (recording.sample_rate_hz, len(recording.channels)) == (None, 1)
    assert "the rate is unknown" in recording.notes[0]


def test_a_time_of_day_with_no_seconds_counts_minutes(read):
    assert read("Time,Fx\n" + rows("2027-01-02 06:{i:02d},{x}", 50)).sample_rate_hz == pytest.approx(1 / 60, rel=1e-4)


def test_two_passes_in_one_file_get_a_note(read):
    assert "begin anew" in read(HEADER + rows() + rows()).notes[0]


ITEM_LOGS = {
    "in turn": "time,name,value\n" + rows("{t},Fx,{x}\n{t},Fy,{y}"),
    "one after another": "time,axis,load\n" + rows("{t},X,{x}", 400) + rows("{t},Y,{y}", 400),
    "another in the middle": "time,name,value\n" + "".join(rows(f"{{t}},{name},{{x}}", 400) for name in "aba"),
    "with a quality": "time,source,val,quality\n" + rows("{t},DB1.X,{x},192\n{t},DB1.Y,{y},192"),
    "with a rare item": rows("2027-01-02 06:00:0{t},Sload,{x}", 3000)
    .replace("0.01,Sload,100.5\n", "0.01,Sload,100.5\n2027-01-02 06:00:00.01,tool,3\n")
    .replace("0.03,Sload,100.5\n", "0.03,Sload,100.5\n2027-01-02 06:00:00.03,tool,9\n"),
    "from a WinCC archive": "VarName,VarValue,Validity\n" + rows("A,{x},1\nA,{x},1\nB,{y},1"),
    "by number": "time,ch,load\n" + rows("{t},1,{x}\n{t},2,{y}"),
    "with no header": rows("{t},Fx,{x}\n{t},Fy,{y}"),
}


@pytest.mark.parametrize("name", ITEM_LOGS)
def test_a_log_of_names_and_values_is_never_one_channel(read, name):
    with pytest.raises(InputError, match="a log of names and values"):
        read(ITEM_LOGS[name])


@pytest.mark.parametrize(("header", "label", "count"), [("V", "", 64), ("", "", 64), ("", "Fx,", 12)])
def test_channels_in_rows_are_refused(read, header, label, count):
    names = ",".join(f"{header}{i}" for i in range(count)) + "\n" if header else ""
    with pytest.raises(InputError, match="Export a column a channel"):
        read(names + "".join(label + ",".join(map(str, values[:count])) + "\n" for values in (X, Y)))


@pytest.mark.parametrize(
    ("attributes", "unit", "mean", "rate_hz"),
    [
        ({"scale_factor": 0.1, "add_offset": 5}, "N", 105, None),
        ({"scale_factor": "0.1"}, "N", 100, None),
        ({"gain": 0.1}, None, 1000, None),
        ({"dt": 0.5, "dt_unit": "ms"}, "N", 1000, 2000),
        ({"offset": 5}, None, 1000, None),
        ({"offset": 0}, "N", 1000, None),
        ({"sample_rate": 2.5, "sample_rate_unit": "kHz"}, "N", 1000, 2500),
        ({"dt": 2}, "N", 1000, None),
        ({"sample_rate_khz": 2}, "N", 1000, 2000),
    ],
)
def test_scales_and_steps_in_hdf5(read, attributes, unit, mean, rate_hz):
    with h5py.File(data := io.BytesIO(), "w") as file:
        file.create_dataset("Fx", data=(X * 10).astype("i2")).attrs.update(attributes | {"units": "N"})
    summary = read(data.getvalue()).summary()
    assert summary["channels"] == [{"name": "Fx", "unit": unit, "mean": pytest.approx(mean)}]
    assert summary["sample_rate_hz"] == rate_hz


def test_a_tdms_scale_that_cannot_be_applied_is_refused(read):
    stated = {"unit_string": "N", "NI_Number_Of_Scales": 1, "NI_Scale[0]_Scale_Type": "Map"}
    with nptdms.TdmsWriter(data := io.BytesIO()) as writer:
        writer.write_segment([nptdms.ChannelObject("cut", "Fx", X, stated)])
    with pytest.raises(InputError, match="Fx has a scale that can't be applied"):
        read(data.getvalue())


def sound(kind):
    soundfile.write(data := io.BytesIO(), np.sin(np.arange(40_000)) / 2, 8000, format=kind)
    return data.getvalue()


def test_a_part_of_a_sound_never_passes_for_the_whole(read):
    wav = sound("WAV")
    long_header = wav[:12] + b"JUNK" + struct.pack("<I", 9000) + bytes(9000) + wav[12:]
    for whole in (sound("RF64"), long_header, wav + b"LIST" + struct.pack("<I", 900) + bytes(900)):
        assert read(whole).samples == 40_000
        with pytest.raises(InputError, match="truncated"):
            read(whole[: len(whole) // 2])
    for promised in (8000, 0):
        with pytest.raises(InputError, match="more samples than its header says"):
            read(wav[:40] + struct.pack("<I", promised) + wav[44:])
