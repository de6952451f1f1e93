import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwear.errors import InputError
from toolwear.process import Process
from toolwear_services.page.typed_wear import read_typed_wear

PROCESS = Process(severe_above_um=300)


@pytest.mark.parametrize(
    ("text", "flutes"),
    [
        ("210", (210,)),
        ("0", (0,)),
        ("210,5", (210.5,)),
        (" 210.5 ", (210.5,)),
        ("２１０", (210,)),
        ("210µ", (210,)),
        ("210 Microns", (210,)),
        ("0,62 mm", (620,)),
        (".21MM", (210,)),
        ("45 50", (45, 50)),
        ("45, 50", (45, 50)),
        ("45/50/48", (45, 50, 48)),
        ("45,50,55", (45, 50, 55)),
        ("210,5; 220,5", (210.5, 220.5)),
        ("210.5,220.5", (210.5, 220.5)),
        ("0,21 0,25 mm", (210, 250)),
        ("0.2mm; 250 µm", (200, 250)),
    ],
)
def test_plain_text_is_read_with_no_question(text, flutes):
    typed = read_typed_wear(text, PROCESS)
    assert (typed.meanings, typed.doubt) == ((flutes,), None)


@pytest.mark.parametrize(
    ("text", "meanings"),
    [
        ("0,62", {(620,)}),
        ("0.21,0.25", {(210, 250)}),
        ("45,50", {(45.5,), (45, 50)}),
        ("2.105", {(2.105,), (2105,)}),
        ("2,5", {(2.5,), (2500,)}),
        ("2 10", {(2, 10), (210,)}),
        ("0, 62", {(0, 62), (620,)}),
        ("2105", {(2105,)}),
    ],
)
def test_text_that_needs_a_guess_is_asked_about(text, meanings):
    typed = read_typed_wear(text, PROCESS)
    assert set(typed.meanings) == meanings and typed.doubt


@pytest.mark.parametrize("text", ["worn", "-5", "45-50", "1e3", "12 in", "620 mm", "0,62 µm", "99999", ",", "1" * 5000])
def test_what_no_tool_can_show_is_refused(text):
    with pytest.raises(InputError):
        read_typed_wear(text, PROCESS)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    tenths=st.lists(st.integers(20, 9000), min_size=1, max_size=4),
    mark=st.sampled_from(".,"),
    between=st.sampled_from([" ", "; ", " / ", ", "]),
    unit=st.sampled_from([("", 1), (" µm", 1), ("", 1000), (" mm", 1000)]),
)
def test_what_was_meant_is_read_or_offered_and_nothing_else_is_read_silently(tenths, mark, between, unit):
    flutes, (suffix, size_um) = tuple(each / 10 for each in tenths), unit
    text = between.join(f"{um / size_um:g}".replace(".", mark) for um in flutes) + suffix
    typed = read_typed_wear(text, PROCESS)
    assert flutes in typed.meanings
    assert typed.doubt or typed.meanings == (flutes,)
