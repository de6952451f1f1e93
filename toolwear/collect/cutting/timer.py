"""Uses a control's timer to detect work whose values were lost.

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
    """A timer that advances by more shows that values were lost."""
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
    tool_before_silence: str | None = None
    has_fallen: bool = False
    """It may start again with each part, so its advance is no measure of the work."""

    def hear(self, time_us: int, tool: str | None) -> None:
        """Notes that some value came at this time, with this tool in the spindle until then."""
        length_us = 0 if self.heard_us is None else abs(time_us - self.heard_us)
        self.heard_us = time_us
        if length_us <= _SHORTEST_HOLE_US or (pace := _pace(self.readings)) is None:
            return
        leap, self.tool_before_silence = max(_LEAP_STEPS * pace[0], _SHORTEST_WORK_US * pace[1]), tool
        if self.silence and not self.silence.timer_heard:
            length_us = max(length_us, self.silence.length_us)
        # One reading may be too low: a control shows 0 while it starts, and a log's last line may be cut off.
        self.silence = Silence(length_us, max(value for _, value in self.readings[-2:]), leap)

    def hear_run_state(self) -> None:
        if self.silence:
            self.silence.run_state_heard = True

    def hole_before(self, value: float, *, seems_stopped: bool) -> int | None:
        """Takes the next reading. If it shows that a silence was a hole, the most that was cut in it."""
        self.has_fallen |= bool(self.readings) and value < self.readings[-1][1]
        self.readings = [*self.readings[-_REMEMBERED_READINGS:], (self.heard_us or 0, value)]
        silence, self.silence = self.silence, None
        if not silence:
            return None
        if value - silence.timer_before > silence.leap:
            # While the machine seems to stand, the timer may have only begun to leap.
            worked_us = None if silence.timer_heard else self.worked_us(silence.timer_before)
            return min(silence.length_us, worked_us or silence.length_us)
        if seems_stopped and not silence.run_state_heard:
            self.silence = replace(silence, timer_heard=True)
        return None

    def worked_us(self, before: float | None, since_us: int = 0) -> int | None:
        """The most that the machine has worked since it showed `before`. None unless it has been read since."""
        if before is None or self.has_fallen or not (pace := _pace(self.readings[:-1])):
            return None
        read_us, value = self.readings[-1]
        return round((value - before + pace[0]) / pace[1]) if read_us > since_us and value >= before else None

    def forget_silence(self) -> None:
        """A gap has been reported for it, so a leap that follows must not be reported again."""
        if self.silence:
            self.readings, self.silence = [], None


def _pace(readings: list[tuple[int, float]]) -> tuple[float, float] | None:
    """A timer's longest step, and how far it goes in a microsecond of work. None until it has been seen to advance."""
    steps = [
        (later - earlier, later_us - earlier_us)
        for (earlier_us, earlier), (later_us, later) in pairwise(readings)
        if later > earlier and later_us > earlier_us
    ]
    return (max(step for step, _ in steps), median(step / step_us for step, step_us in steps)) if steps else None
