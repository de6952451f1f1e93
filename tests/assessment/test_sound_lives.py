"""Training leaves out what the fold would doubt."""

from dataclasses import replace

import pytest

from tests.assessment.edges import aged
from toolwear.process import Process
from toolwear_training.fitting.training_range import fit_training_range, sound_life
from toolwear_training.life import Life

PROCESS = Process(300, 100)


def life_of(ages_s, wear_um=()):
    return Life("T", tuple(aged(ages_s)), dict(enumerate(wear_um, 1)), (None,) * len(ages_s))


def test_ages_in_another_unit_are_blanked_and_shape_nothing():
    good = [40, 80, 120, 160, 200, 240]
    lives = [life_of(good), life_of(good), life_of([40, 80, 120_000, 160, 200, 240]), life_of([a / 60 for a in good])]
    usual = fit_training_range(lives)
    assert usual.cut_s == (40, 40)
    ages_s = [[each.pass_.tool_age_s for each in sound_life(PROCESS, life, usual).observations] for life in lives]
    assert ages_s == [good, good, [40, 80, None, 160, 200, 240], [None] * 6]


@pytest.mark.parametrize(
    ("wear_um", "left_out"),
    [
        ([50, 100, 90, 160, 200], set()),
        ([50, 100, 13, 160, 200], {3}),
        ([50, 100, 1300, 160, 200], {3}),
        ([500, 100, 130, 160, 200], {1}),
        ([50, 100, 130, 1600, 200], {5}),
        ([50, 100, 130, 160, 20], {5}),
    ],
)
def test_a_reading_that_its_neighbours_contradict_is_left_out(wear_um, left_out):
    life = life_of([40, 80, 120, 160, 200], wear_um)
    kept = {number: each for number, each in life.wear_um.items() if number not in left_out}
    assert sound_life(PROCESS, life, fit_training_range([life])) == replace(life, wear_um=kept)
