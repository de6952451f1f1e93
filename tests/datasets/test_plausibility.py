"""One mistyped value in a pass table gets a note, and a sound table none."""

import pytest

from toolwear.datasets.check import check_dataset
from toolwear.datasets.dataset import read_dataset
from toolwear.datasets.plausibility import plausibility_notes

HEADINGS = ["tool", "pass", "tool_age_s", "depth_mm", "load", "wear_um", "judged"]


def notes(folder, change):
    rows = [
        [tool, n, 120 * n, depth, 40 + n, 40 * n, ""]
        for tool, depth in zip("ABC", (0.75, 1.5, 1.5), strict=True)
        for n in range(1, 7)
    ]
    for (row, heading), value in change.items():
        rows[row - 2][HEADINGS.index(heading)] = value
    (folder / "process.yaml").write_text("severe_above_um: 300\nindicators: [load]\nsettings: [depth_mm]\n")
    (folder / "passes.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in [HEADINGS, *rows]))
    return check_dataset(folder).notes


def test_a_sound_table_has_no_note(tmp_path):
    assert notes(tmp_path, {}) == []


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({(4, "tool_age_s"): 360_000}, "row 4: tool_age_s leaps from 240 to 360000"),
        ({(7, "tool_age_s"): 720_000}, "row 7: tool_age_s leaps from 600 to 720000"),
        ({(7, "tool_age_s"): 7200}, "row 7: tool_age_s leaps from 600 to 7200"),
        ({(2, "tool_age_s"): 120_000}, "row 3: tool_age_s falls from 120000 to 240"),
        ({(4, "tool_age_s"): 240}, "row 4: tool_age_s does not rise"),
        ({(4, "tool_age_s"): ""}, "row 4: tool_age_s is empty"),
        ({(row, "tool_age_s"): 2 * (row - 1) for row in range(2, 8)}, "grows by 2 a pass for A, and 120 for others"),
        ({(9, "depth_mm"): 1500}, "row 9: depth_mm is 1500, and the nearest of the others is 1.5"),
        ({(9, "depth_mm"): 15}, "row 9: depth_mm is 15,"),
        ({(9, "depth_mm"): 0.0015}, "row 9: depth_mm is 0.0015,"),
        ({(9, "load"): 42_000}, "row 9: load is 42000"),
        ({(6, "wear_um"): 20}, "row 6: wear falls from 160 to 20"),
        ({(row, "wear_um"): 10 for row in range(2, 20)}, "the highest reading is 10 µm"),
        ({(3, "judged"): "broken", (5, "judged"): "good"}, "row 5: it is good after it was broken in row 3"),
    ],
)
def test_one_mistake_gets_its_note(tmp_path, change, note):
    assert note in notes(tmp_path, change)[0]


@pytest.mark.parametrize(
    "name", ["nasa-mill", "nuaa-holder", "phm2010", "mondragon-turning", "drilling", "plant-lathe"]
)
def test_real_tables_get_no_false_note_of_a_typo(public_data, name):
    dataset = read_dataset(public_data / name)
    found = [
        note.split(",")[1] for note in plausibility_notes(dataset.rows, dataset.process) if "wear falls" not in note
    ]
    assert found == [" row 769: CON.SV2.X is 3.7286e+06"] * (name == "mondragon-turning")  # Its other rows hold 3,000.
