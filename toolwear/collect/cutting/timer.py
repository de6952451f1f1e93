"""A control's timer, as a witness of work that was not heard.

Nothing marks a hole in a log, or a file that never came: the machine only seems to have been silent. But a timer that
was ticking comes back far ahead or, if the program's start was lost, ticks on while the machine seems to stand. Its
unit and its step are taken from its own last readings.
"""

from itertools import pairwise
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from toolwear.collect.values import SECOND_US

_SHORTEST_HOLE_US = 10 * SECOND_US
"""An adapter may stall for less, and lose no pass."""
_SHORTEST_WORK_US = 2 * SECOND_US
"""Less is no pass."""
_LEAP_STEPS = 3
"""A leap is longer than so many of the timer's longest recent steps. Some timers step once a minute, or once a part."""
_REMEMBERED_READINGS = 16


class Silence(Struct):
    """A time with no value of any item, which may have been a hole."""

    length_us: int
    timer_before: float
    leap: float
    """A timer that advances by more has worked unheard."""
    timer_heard: bool = False
    run_state_heard: bool = False
    """An execution or a mode has come since, so what they say is not left over from before."""


class Timer(Struct):
    item: str | None = None
    readings: list[tuple[int, float]] = []
    """Its last times and values."""
    heard_us: int | None = None
    """The time of the last value of any item. It outlasts the end of a recording."""
    silence: Silence | None = None
    """The last one, until the timer has shown what it was."""

    def hear(self, time_us: int) -> None:
        """Notes that some value came at this time."""
        length_us = 0 if self.heard_us is None else abs(time_us - self.heard_us)
        self.heard_us = time_us
        if length_us <= _SHORTEST_HOLE_US or (leap := self._shortest_leap()) is None:
            return
        if self.silence and not self.silence.timer_heard:
            length_us = max(length_us, self.silence.length_us)
        # One reading may be too low: a control shows 0 while it starts, and a log's last line may be cut off.
        self.silence = Silence(length_us, max(value for _, value in self.readings[-2:]), leap)

    def hear_run_state(self) -> None:
        if self.silence:
            self.silence.run_state_heard = True

    def hole_before(self, value: float, *, seems_stopped: bool) -> int | None:
        """Takes the next reading. If it shows that a silence was a hole, its length in microseconds."""
        self.readings = [*self.readings[-_REMEMBERED_READINGS:], (self.heard_us or 0, value)]
        silence, self.silence = self.silence, None
        if not silence:
            return None
        if value - silence.timer_before > silence.leap:
            return silence.length_us
        if seems_stopped and not silence.run_state_heard:
            self.silence = replace(silence, timer_heard=True)
        return None

    def forget_silence(self) -> None:
        """A gap has been reported for it, so the leap that may follow is no news."""
        if self.silence:
            self.readings, self.silence = [], None

    def _shortest_leap(self) -> float | None:
        """In the timer's own unit. None until it has been seen to advance."""
        steps = [
            (later - earlier, later_us - earlier_us)
            for (earlier_us, earlier), (later_us, later) in pairwise(self.readings)
            if later > earlier and later_us > earlier_us
        ]
        if not steps:
            return None
        units_per_us = median(step / step_us for step, step_us in steps)
        return max(_LEAP_STEPS * max(step for step, _ in steps), _SHORTEST_WORK_US * units_per_us)
