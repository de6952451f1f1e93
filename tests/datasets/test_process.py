"""process.yaml, and a pass as a request describes it."""

import dataclasses
import json
import subprocess
import sys

import pytest

from toolwear.errors import InputError
from toolwear.passes import Pass, make_pass
from toolwear.process import RULES, Process, write_process
from toolwear.process_file import ProcessKeys, Rules, process_from, read_process
from toolwear.text.keys import validate

FULL = """\
severe_above_um: 300
sample_rate_hz: 2.5e3
channels: [bending_x, bending_y, no, 007]
resultants: {bending: [bending_x, bending_y]}
indicators: [spindle_load, current]
settings: [rake_deg, material, spindle_rpm]
spindle_rpm: 1061
teeth: 2
bands_hz: [[200, 400]]
risk: 0,1
horizon_passes:
columns: {bending_x: Bending moment X, no: 2}
units: {bending_x: Nm}
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "process.yaml").write_text(text, encoding)
        return read_process(tmp_path / "process.yaml")

    return read


def test_values_and_defaults(read):
    process = read(FULL)
    assert (process.medium_above_um, process.sample_rate_hz, process.risk) == (100, 2500, 0.1)
    assert (process.horizon_passes, process.plan_ahead_passes) == (1, None)
    assert process.channels == ("bending_x", "bending_y", "no", "007")
    assert process.columns == {"bending_x": "Bending moment X", "no": 2}


def test_a_process_survives_json_and_yaml(read, tmp_path):
    process = read(FULL)
    assert process_from(json.loads(json.dumps(dataclasses.asdict(process))), "bundle") == process
    write_process(tmp_path / "again.yaml", process)
    assert read_process(tmp_path / "again.yaml") == process


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_as_notepad_saves_it(read, encoding):
    text = "severe_above_um:\xa0300 µm  # Verschleiß\r\nchannels:\r\n\t- Kraft_ä\r\n"
    assert read(text, encoding) == Process(300, 100, channels=("Kraft_ä",))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("chanels: [y]", "line 3: 'chanels' is not a known key. Did you mean channels?"),
        ("severe_above_um: 400", "severe_above_um is given twice"),
        ("medium_above_um: 0.1", "in µm, not mm"),
        ("medium_above_um: 300", "must be below"),
        ("sample_rate_hz: 2,500", "may be 2.5 or 2500"),
        ("sample_rate_hz: 2.5 kHz", "Write the number alone, in hz"),
        ("sample_rate_hz: 10.000", "may be 10 or 10000"),
        ("sample_rate_hz: 2.048", "may be 2.048 or 2048"),
        ("spindle_rpm: 1.061 rpm", "may be 1.061 or 1061"),
        ("risk: 20", "20% is 0.2"),
        ("teeth: 2.5", "a whole number"),
        ("teeth: [2]", "is a list, not a number"),
        ("resultants: {r: [force_x, forcey]}", "resultants names forcey, which is not listed in channels"),
        ("bands_hz: [10, 20]", "[[2200, 2400]]"),
        ("bands_hz: [[10, 20]]", "needs sample_rate_hz"),
        ("bands_hz: [[10, 80]]\nsample_rate_hz: 100", "past half the sample rate"),
        ("indicators: [wear_um]", "a meaning of its own"),
        ("settings: [a, a]", "lists a twice"),
        ("columns: {force_x: 0}", "column numbers from 1"),
        ("encoding: chinese-ish", "no known encoding"),
        ("encoding: base64", "no known encoding"),
        ("shadow: true", "Add life_passes or life_s"),
        ("rise_limit_percent: 0.4", "40 for 40%"),
        (
            "operations:\n  O1:\n    life_passes: 0",
            "line 5: operations.O1.life_passes is 0. Give a whole number",
        ),
        ("operations:\n  O1: {life_pases: 8}", "line 4: 'life_pases' is not a known key. Did you mean life_passes?"),
        ("operations: {O1: 8}", "Write it as {life_passes: 8}"),
        ("operations: {O1: {life_s: }}", "operations.O1 has no life"),
        ("resultants: {r: []}", "resultants.r has no channels"),
        ("units: [N]", "Write it as {force_x: N}"),
        ("units:\n  force_x: N\n  force_x: kN", "line 5: force_x is given twice"),
        ("simulated: perhaps", "neither true nor false"),
        ("settings: [a", "this is not YAML"),
    ],
)
def test_a_mistake_is_named(read, line, cause):
    with pytest.raises(InputError, match=r"process\.yaml") as error:
        read(f"severe_above_um: 300\nchannels: [force_x]\n{line}\n")
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "holds no keys"), ("life_passes:", "no key has a value"), ("medium_above_um: 100", "needs severe_above_um")],
)
def test_what_a_process_cannot_do_without(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_fraction_with_three_digits_is_read_where_thousands_make_no_sense(read):
    process = read("severe_above_um: 300.000\nsample_rate_hz: 133.333\nspindle_rpm: 826.000")
    assert (process.severe_above_um, process.sample_rate_hz, process.spindle_rpm) == (300, 133.333, 826)


def test_process_yaml_is_read_in_the_encoding_that_it_names(read):
    assert read("encoding: gbk\nchannels: [切削力]", "gbk").channels == ("切削力",)


def test_one_line_describes_a_process(read):
    assert read("life_passes: 120") == Process(life_passes=120)


def test_every_problem_is_listed_and_none_that_follows_from_another(read):
    with pytest.raises(InputError) as error:
        read("life_passes: many\nshadow: true\nteath: 2\n")
    assert [line.split(": ")[0][-6:] for line in str(error.value).splitlines()] == ["line 1", "line 3"]


def test_an_operation_keeps_its_name_and_may_share_a_life(read):
    process = read("operations:\n  0010: &short {life_s: 90 s}\n  no: *short\n  O3: {<<: *short, life_passes: 8}")
    life = {"life_s": 90}
    assert process.operations == {"0010": life, "no": life, "O3": life | {"life_passes": 8}}


def test_the_checks_cover_the_keys_of_a_process():
    assert set(ProcessKeys.model_fields) == {field.name for field in dataclasses.fields(Process)}
    assert set(Rules.model_fields) == set(RULES)


@pytest.mark.parametrize(
    ("sent", "field"),
    [({"life_passes": True}, "life_passes"), ({"life_s": float("nan")}, "life_s"), ({"teeth": 2}, "teeth"), ([], "")],
)
def test_bad_rules_in_json_name_their_field(sent, field):
    with pytest.raises(InputError, match=r"^The rules: ") as error:
        validate(Rules, sent, lambda location: "The rules")
    assert error.value.field == field


def test_defining_a_process_and_writing_a_dataset_do_not_import_pydantic():
    code = "import sys, toolwear.process, toolwear.datasets.dataset; sys.exit('pydantic' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_request_is_put_in_one_spelling(read):
    made = make_pass(
        read(FULL),
        tool=" 007 ",
        number=3,
        settings={"Rake deg": "12,5", "material": " Cast  Iron ", "colour": "blue"},
        indicators={"spindle_load": 4, "current": None},
        ended_at="2027-01-01T07:12:09+01:00",
    )
    settings = {"rake_deg": 12.5, "material": "cast iron", "spindle_rpm": 1061}
    assert made == Pass("007", 3, settings, {"spindle_load": 4}, ended_at="2027-01-01T06:12:09Z")


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"settings": {"material": "steel"}}, "settings.rake_deg"),
        ({"settings": {"rake_deg": "steep", "material": "steel"}}, "settings.rake_deg"),
        ({"settings": {"rake_deg": True, "material": "steel"}}, "settings.rake_deg"),
        ({"settings": {"rake_deg": 1, "material": None}}, "settings.material"),
        ({"settings": {"rake_deg": 1, "material": ["steel"]}}, "settings.material"),
        ({"indicators": {"spindle_lod": 1, "current": 1}}, "indicators.spindle_load"),
        ({"indicators": {"current": "high"}}, "indicators.current"),
        ({"tool": "a\0b"}, "tool"),
        ({"tool_age_s": -1}, "tool_age_s"),
        ({"ended_at": "yesterday"}, "ended_at"),
    ],
)
def test_a_bad_request_names_its_field(read, change, field):
    request = {"tool": "T1", "number": 1, "settings": {"rake_deg": 1, "material": "316L"}, "indicators": {}}
    with pytest.raises(InputError) as error:
        make_pass(read(FULL), **request | change)
    assert error.value.field == field


def test_the_manual_has_a_sound_example_and_every_key(read, pytestconfig):
    manual = (pytestconfig.rootpath / "docs/reference/process.md").read_text(encoding="utf-8")
    assert read(manual.split("```yaml\n")[1].split("```")[0]).columns["bending_y"] == 4
    assert not [field.name for field in dataclasses.fields(Process) if f"`{field.name}`" not in manual]
