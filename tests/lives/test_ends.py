"""What readings, judgements and silence say of an edge's life."""

from dataclasses import replace

import pytest

from tests.lives.edges import COUNTED, edge
from toolwear.process import Process
from toolwear_training.life import End, ends_of

READ = Process(300, 100)


def ten_passes(tool="T", **seen):
    return replace(edge(tool, 99, retired_at=10, judged=None), **seen)


@pytest.mark.parametrize(
    ("seen", "end"),
    [
        ({"judged": {10: "worn"}}, End(9, ended=True)),
        ({"judged": {4: "good", 7: "broken", 10: "worn"}}, End(6, ended=True)),
        ({"judged": {7: "good", 10: "worn"}}, End(9, ended=True, earliest=7)),
        ({"judged": {10: "good"}}, End(10, ended=False, seen_good=True)),
        ({}, End(10, ended=False)),
        ({"wear_um": {4: 200, 8: 400}}, End(6, ended=True)),
        ({"wear_um": {10: 300}}, End(10, ended=False, seen_good=True)),
        ({"wear_um": {1: 700}}, End(0, ended=True)),
        ({"wear_um": {4: 200, 10: 320}, "judged": {7: "worn"}}, End(6, ended=True)),
        ({"wear_um": {10: 200}, "judged": {7: "worn"}}, End(10, ended=False, seen_good=True)),
        ({"wear_um": {10: 200}, "judged": {10: "broken"}}, End(9, ended=True)),
    ],
)
def test_an_edges_life_by_hand(seen, end):
    assert ends_of(READ, [ten_passes(**seen)]) == {"T": end}


def test_silence_counts_as_lasting_only_in_a_plant_that_reports_worn_edges():
    silent, read, worn = ten_passes(), ten_passes("R", wear_um={4: 100}), ten_passes("W", judged={10: "worn"})
    by_microscope, by_eye = ends_of(READ, [silent, read]), ends_of(READ, [silent, read, worn])
    assert (by_microscope["T"].known, by_microscope["R"].passes) == (False, 4)
    assert (by_eye["T"].passes, by_eye["R"].passes) == (10, 10)


def test_an_edge_that_is_found_worn_at_the_count_may_have_been_so_since_it_was_last_seen_good():
    retired = [ten_passes(f"R{at}") for at in range(3)]
    found = ten_passes(judged={4: "good", 10: "worn"})
    assert ends_of(COUNTED, [*retired, found])["T"] == End(9, ended=True, earliest=4)
    noticed = [edge("A", 6), edge("B", 7)]
    assert ends_of(COUNTED, [*retired, *noticed, found])["T"] == End(9, ended=True)
