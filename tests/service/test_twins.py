"""A seeded state machine: a tool with mistakes that are undone, in any order, ends as a twin that had neither."""

import os
import random
from dataclasses import dataclass, field, replace

import pytest

from tests.service import rig
from toolwear import Client
from toolwear.events import Gap, Observation
from toolwear.process_file import process_from
from toolwear.store import edges, timelines

SEEDS = 40 if os.environ.get("TOOLWEAR_TEST_FULL_SIZE") else 1
STEPS = 80
PROCESS = "drilling"


@dataclass
class Caller:
    """An MES. It either counts passes and age itself, or leaves both to the server."""

    client: Client
    tool: str
    counts: bool
    number: int = 0
    age_s: float = 0

    def cut(self, name, cut_s, indicators, machine):
        self.number, self.age_s = self.number + 1, self.age_s + cut_s
        count = {"number": self.number, "tool_age_s": self.age_s} if self.counts else {"cut_s": cut_s}
        self.send(name, indicators, machine=machine, **count)

    def send(self, name, indicators, **fields):
        self.client.send_pass(
            PROCESS, self.tool, id=name, settings={"material": "steel"}, indicators=indicators, **fields
        )

    def change(self, reason, **late):
        assert self.client.change_tool(PROCESS, self.tool, reason, **late)["changed"]

    def begin_anew(self):
        self.number = self.age_s = 0

    def place_of(self, name):
        (answer,) = [each for each in self.client.passes(PROCESS, self.tool) if each["id"] == name]
        return {"edge": answer["edge"], "number": answer["pass"]}

    def look(self, name, seen):
        post = self.client.judge if isinstance(seen, str) else self.client.measure
        post(PROCESS, self.tool, seen, **self.place_of(name))


@dataclass
class Shift:
    """Each step is something that truly happens, a mistake, or the undoing of one."""

    draw: random.Random
    twin: Caller
    subject: Caller
    passes: int = 0
    last_pass: str | None = None
    """The name of the true edge's last pass. None on a new edge."""
    undoings: dict = field(default_factory=dict)
    """By the kind of mistake, and a name for it."""

    def step(self):
        true = [self.cut] * 14 + [self.look] * 2 + [self.gap, self.change]
        mistakes = [self.wrong_pass, self.wrong_change, self.forgotten_change, self.wrong_look, self.wrong_name]
        self.draw.choice([*true, *mistakes, *[self.undo_one] * 3] if self.last_pass else [self.cut])()

    def undo_one(self):
        if self.undoings:
            self.undoings.pop(self.draw.choice(list(self.undoings)))()

    def undo(self, *kinds):
        for mistake in [each for each in self.undoings if each[0] in kinds or not kinds]:
            self.undoings.pop(mistake)()

    def cut(self):
        self.passes += 1
        self.last_pass, cut_s = f"p{self.passes}", self.draw.choice([28, 30, 32.5])
        indicators = rig.drilled(self.twin.number + 1, life=24, seed=self.passes)[0]
        machine = self.draw.choice([None, None, "m1"])
        for caller in (self.twin, self.subject):
            caller.cut(self.last_pass, cut_s, indicators, machine)

    def look(self):
        self.undo("look")
        seen = self.draw.choice(["good", "worn", round(rig.drilled(self.twin.number, life=24)[1]), 20])
        for caller in (self.twin, self.subject):
            caller.look(self.last_pass, seen)

    def gap(self):
        if self.subject.counts:  # It would go to a pass with a mistyped number, and only the count can place it.
            self.undo("pass")
        for caller in (self.twin, self.subject):
            caller.client.report_gap(PROCESS, caller.tool, missed_s=60)

    def change(self):
        self._settle_changes()
        for caller in (self.twin, self.subject):
            caller.change("worn")
            caller.begin_anew()
        self.last_pass = None

    def _settle_changes(self):
        """A late change must be the last, and one more change needs a pass since the one before."""
        self.undo("forgotten", *(["pass", "change"] if self.subject.counts else []))
        if undo := self.undoings.pop(("change", self.last_pass), None):
            undo()

    def wrong_pass(self):
        subject, name = self.subject, f"wrong{self.draw.random()}"
        if subject.counts:
            self.undo("pass")
        count = {"number": subject.number + 100, "tool_age_s": 9000} if subject.counts else {"cut_s": 500}
        subject.send(name, {"spindle_load": 150, "feed_force": 4000}, machine="elsewhere", **count)

        def void():
            subject.client.void_pass(PROCESS, subject.tool, **subject.place_of(name))

        self.undoings["pass", name] = void

    def wrong_change(self):
        subject, after = self.subject, self.last_pass
        self._settle_changes()
        subject.change("scheduled")
        if self.draw.random() < 0.5:
            subject.begin_anew()

        def undo():
            self._void_mistyped()
            assert subject.client.undo_change(PROCESS, subject.tool, subject.place_of(after)["edge"])["changed"]
            subject.number, subject.age_s = self.twin.number, self.twin.age_s

        self.undoings["change", after] = undo

    def forgotten_change(self):
        subject, after = self.subject, self.last_pass
        self._settle_changes()
        self.undo("pass")
        self.twin.change("broken")
        self.twin.begin_anew()
        self.last_pass = None

        def post_late():
            self._void_mistyped()
            subject.change("broken", after_pass=subject.place_of(after)["number"])
            subject.number, subject.age_s = self.twin.number, self.twin.age_s

        self.undoings["forgotten", after] = post_late

    def _void_mistyped(self):
        if self.subject.counts:
            self.undo("pass")

    def wrong_look(self):
        subject, after = self.subject, self.last_pass
        self.undo("look")
        edge = self.twin.client.edges(PROCESS, tool=self.twin.tool)[-1]
        true_um = {each["pass"]: each["wear_um"] for each in edge["readings"]}.get(self.twin.number)
        subject.look(after, self.draw.choice([11, 900]))
        self.undoings["look", after] = lambda: subject.look(after, true_um)

    def wrong_name(self):
        self.undo("name")
        true_name = self.subject.tool

        def rename(to):
            assert self.subject.client.rename_tool(PROCESS, self.subject.tool, to)["changed"]
            self.subject.tool = to

        rename(f"{true_name} mistyped")
        self.undoings["name", true_name] = lambda: rename(true_name)


def compared(event):
    """A correction is posted later than what it corrects. What counts is only whether a look came before its pass."""
    if isinstance(event, Observation):
        return replace(event.pass_, tool="")
    return event if isinstance(event, Gap) else replace(event, posted_after=min(event.posted_after, event.number))


def state_of(store, caller):
    """All that is stored of the tool and listed for it, but for its name, the times, and the answers of the past."""
    process, state = process_from(rig.DRILLING, "the rig"), []
    with store.database.reading() as connection:
        for edge in edges.of_tool(connection, PROCESS, caller.tool):
            if events := [compared(event) for event in timelines.read(connection, edge).events(process)]:
                state += [*events, (edge.edge, edge.running, edge.end_reason, edge.last_pass, edge.age_s, edge.machine)]
    listed = caller.client.tools(PROCESS, tool=caller.tool)
    return state + [each | {"tool": "", "received_at": None} for each in listed]


@pytest.mark.parametrize("counts", [False, True], ids=["the server counts", "the caller counts"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_mistake_and_its_undoing_leave_the_state_of_a_twin(server, client, tool, counts, seed):
    twin, subject = Caller(client, f"{tool} twin", counts), Caller(client, tool, counts)
    # Each database gets shifts of its own.
    shift = Shift(random.Random(f"{seed} {counts} {'TOOLWEAR_DATABASE_URL' in server.environment}"), twin, subject)
    with server.plant.store() as store:
        for step in range(1, STEPS + 1):
            shift.step()
            if step % 20 == 0:
                while shift.undoings:
                    shift.undo_one()
                assert state_of(store, subject) == state_of(store, twin)
    undone = {entry["kind"] for entry in client.journal(PROCESS, tool)} - {"tool_changed", "gap_reported"}
    assert undone
