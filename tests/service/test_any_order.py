"""A seeded shift makes every kind of call, in any order, beside a small model of what truly happened.

After each call the reply, the lists, training and the value report must all tell the model's story. Then the caches
are dropped, and the log alone must give the same lists again.
"""

import os
import random
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count

import pytest

from tests.service import rig
from toolwear import Client
from toolwear.client import ServiceError
from toolwear.history.outcome import outcome
from toolwear.process_file import process_from
from toolwear.store import rebuild, summaries
from toolwear.store.measured import served_edges
from toolwear.value.outcomes import outcome_of

SEEDS = 100 if os.environ.get("TOOLWEAR_TEST_FULL_SIZE") else 4
STEPS = 60
RULES = {"life_passes": 12, "severe_above_um": 300, "simulated": True}
PROCESS = "shift"
STYLES = ["ids", "numbers", "ids and numbers", "ids and times"]


@dataclass(eq=False)
class Cut:
    cut_s: float
    call_id: str | None
    at: float
    sent: dict = field(default_factory=dict)
    judged: str | None = None
    wear_um: float | None = None
    notes: list = field(default_factory=list)
    """What was posted after it that bears on the count, in order: "gap", "look", "reading", or a number of passes."""
    change: str | None = None
    """The reason of the tool change that followed it."""
    was_joined: bool = False
    """A change after it was undone. A count that was set since then is doubted, and counts for nothing."""
    may_inherit_a_gap: bool = False


def edges_of(cuts):
    found = [[]]
    for cut in cuts:
        found[-1].append(cut)
        if cut.change:
            found.append([])
    return [edge for edge in found if edge]


def counted(edge):
    """The passes that the edge has used, and whether that is in doubt."""
    passes, is_doubted = 0, False
    for cut in edge:
        passes += 1
        for note in cut.notes:
            passes, is_doubted = note if isinstance(note, int) else passes, note == "gap"
    return passes, is_doubted


def found_worn_at(edge):
    """By a reading past the limit, or by a judgement that nothing later clears."""
    for number, cut in enumerate(edge, 1):
        is_cleared = any(later.judged == "good" for later in edge[number:])
        if cut.wear_um or (cut.judged == "broken" and not is_cleared):
            return number
    return None


@dataclass
class Shift:
    draw: random.Random
    client: Client
    tool: str
    style: str
    cuts: list = field(default_factory=list)
    serial: count = field(default_factory=count)

    @property
    def edges(self):
        return edges_of(self.cuts)

    @property
    def running(self):
        return self.edges[-1] if self.cuts and not self.cuts[-1].change else []

    def place_of(self, cut):
        return next({"edge": at, "number": edge.index(cut) + 1} for at, edge in enumerate(self.edges, 1) if cut in edge)

    def step(self):
        calls = [self.cut] * 9 + [self.retry, self.refused, self.gap, self.count, self.change, self.late_change]
        calls += [self.undo_change, self.void, self.judge, self.measure, self.withdraw, self.rename]
        return (self.draw.choice(calls) if self.cuts else self.cut)()

    def cut(self):
        serial, cut_s = next(self.serial), self.draw.choice([28, 30, 32.5, 330])
        cut = Cut(cut_s, f"p{serial}" if "ids" in self.style else None, 1.7e9 + 60 * serial)
        cut.sent = {"id": cut.call_id, "cut_s": cut_s, "machine": self.draw.choice([None, "m1"])}
        if "numbers" in self.style:
            age_s = sum(each.cut_s for each in self.running) + cut_s
            # The next cut's length tells two passes apart that would otherwise be equal.
            cut.sent |= {"number": len(self.running) + 1, "tool_age_s": age_s, "cut_s": None, "next_cut_s": serial + 1}
        if "times" in self.style:
            cut.sent["ended_at"] = datetime.fromtimestamp(cut.at, UTC)
        cut.may_inherit_a_gap = "times" in self.style and bool(self.cuts) and "gap" in self.cuts[-1].notes
        self.cuts.append(cut)
        return self.client.send_pass(PROCESS, self.tool, **cut.sent)

    def retry(self):
        cut = self.draw.choice(self.cuts) if "times" in self.style else self.cuts[-1]
        # With no id, a pass is known again only where it went, and under the name that it came with.
        if cut.call_id or (not cut.change and cut.sent["number"] == len(self.running)):
            self.client.send_pass(PROCESS, self.tool, **cut.sent)

    def refused(self):
        if self.running and self.running[-1].call_id:
            with pytest.raises(ServiceError, match="other content"):
                self.client.send_pass(PROCESS, self.tool, **self.running[-1].sent | {"next_cut_s": 9999})
            self.running[-1].notes.append("gap")

    def gap(self):
        if not self.running:
            return None
        self.running[-1].notes.append("gap")
        return self.client.report_gap(PROCESS, self.tool)

    def count(self):
        if not self.running:
            return None
        self.running[-1].notes.append(passes := self.draw.randrange(15))
        return self.client.set_count(PROCESS, self.tool, passes=passes)

    def change(self):
        if self.running:
            last, reason = self.running[-1], self.draw.choice(["scheduled", "broken"])
            at = datetime.fromtimestamp(last.at + 1, UTC) if "times" in self.style else None
            assert self.client.change_tool(PROCESS, self.tool, reason, at=at)["changed"]
            last.change = reason

    def late_change(self):
        if self.running[:-1]:
            cut = self.draw.choice(self.running[:-1])
            place = self.place_of(cut)
            self.client.change_tool(PROCESS, self.tool, "other", edge=place["edge"], after_pass=place["number"])
            cut.change = "other"
            self.cuts[self.cuts.index(cut) + 1].may_inherit_a_gap = True

    def undo_change(self):
        if changed := [cut for cut in self.cuts if cut.change]:
            cut = self.draw.choice(changed)
            assert self.client.undo_change(PROCESS, self.tool, self.place_of(cut)["edge"])["changed"]
            cut.change = None
            cut.was_joined = True

    def void(self):
        """A caller that numbers its passes takes back only its last. The server closes up behind any."""
        cut = self.cuts[-1] if "numbers" in self.style else self.draw.choice(self.cuts)
        place = self.place_of(cut)
        if place["number"] > 1 and not (cut.notes or cut.judged or cut.wear_um):
            self.client.void_pass(PROCESS, self.tool, place["number"], edge=place["edge"])
            before = self.cuts[self.cuts.index(cut) - 1]
            before.change, before.was_joined = cut.change, before.was_joined or cut.was_joined
            self.cuts.remove(cut)

    def judge(self):
        cut = self.draw.choice([self.cuts[-1], self.draw.choice(self.cuts)])
        cut.judged = self.draw.choice(["good", "broken"])
        cut.notes = [note for note in cut.notes if note != "look"] + ["look"] * (cut.judged == "good")
        return self.client.judge(PROCESS, self.tool, cut.judged, **self.place_of(cut))

    def measure(self):
        cut = self.draw.choice(self.cuts)
        cut.wear_um = 400
        cut.notes = [note for note in cut.notes if note != "reading"] + ["reading"]
        return self.client.measure(PROCESS, self.tool, [100, 400], **self.place_of(cut))

    def withdraw(self):
        if seen := [cut for cut in self.cuts if cut.judged or cut.wear_um]:
            cut = self.draw.choice(seen)
            cut.judged = cut.wear_um = None
            cut.notes = [note for note in cut.notes if note not in ("look", "reading")]
            self.client.judge(PROCESS, self.tool, None, **self.place_of(cut))
            self.client.measure(PROCESS, self.tool, None, **self.place_of(cut))

    def rename(self):
        name = f"{self.tool.split(' ')[0]} {next(self.serial)}"
        assert self.client.rename_tool(PROCESS, self.tool, name)["changed"]
        self.tool = name


def check_running_edge(edge, now):
    notes = [note for cut in edge for note in cut.notes]
    passes, is_doubted = counted(edge)
    assert (now["pass"], now["id"] if edge[-1].call_id else None) == (len(edge), edge[-1].call_id)
    if not (any(isinstance(note, int) for note in notes) and any(cut.was_joined for cut in edge)):
        assert now["life_used"] == pytest.approx(passes / 12, abs=1e-6)
        assert (now["action"] == "change_now") == bool(found_worn_at(edge) or passes >= 12)
    if is_doubted:
        assert now["action"] in ("inspect", "change_now")
    if not notes and not found_worn_at(edge) and passes < 10 and not edge[0].may_inherit_a_gap:
        assert now["action"] == "continue"


def check(shift, store, reply):
    client, edges, process = shift.client, shift.edges, process_from(RULES, "the test")
    listed, rows = client.tools(PROCESS, tool=shift.tool), client.edges(PROCESS, tool=shift.tool)
    assert [(row["edge"], row["passes"], row["reason"], row["running"]) for row in rows] == [
        (number, len(edge), edge[-1].change, not edge[-1].change) for number, edge in enumerate(edges, 1)
    ]
    assert [row["tool_age_s"] for row in rows] == [sum(cut.cut_s for cut in edge) for edge in edges]
    given = [(each["edge"], each["pass"], each.get("id")) for each in client.passes(PROCESS, shift.tool)]
    assert given == [(*shift.place_of(cut).values(), cut.call_id) for cut in shift.cuts]
    assert len(listed) == bool(shift.running)
    if shift.running:
        check_running_edge(shift.running, listed[0])
        assert listed[0]["action"] == rows[-1]["action"]
        assert not reply or reply["edge"] != len(edges) or reply == listed[0]

    learned = [each for each in served_edges(store, PROCESS, process) if each.tool == shift.tool]
    valued = [
        outcome_of(each, process, process, {})
        for each in summaries.of_edges(store.database, process=PROCESS, tool=shift.tool)
    ]
    for edge, row, training, value in zip(edges, rows, learned, valued, strict=True):
        found_at = found_worn_at(edge) or (len(edge) if edge[-1].change == "broken" else None)
        assert value.failures == (len(edge) + 1 - found_at if found_at else 0)
        assert (row["life_passes"] is not None) == bool(found_at)
        assert [each["pass"] for each in row["readings"]] == [at for at, cut in enumerate(edge, 1) if cut.wear_um]
        assert [each.pass_.number for each in training.passes] == list(range(1, len(edge) + 1))
        taught = outcome(300, len(edge), training.wear_um, training.judged)
        assert taught.found_at == (found_at if row["is_whole"] else None)


def everything(client, tool):
    return [call(PROCESS, tool=tool) for call in (client.tools, client.edges, client.passes, client.journal)]


@pytest.fixture(scope="module")
def own_server(new_plant):
    plant = new_plant()
    plant.register(PROCESS, rig.counted_bundle(PROCESS, **RULES))
    with plant.serve() as running:
        yield running


@pytest.mark.parametrize("seed", [*range(SEEDS), *(pytest.param(n, marks=pytest.mark.slow) for n in range(100, 116))])
def test_every_view_tells_what_happened_and_the_log_alone_gives_it_again(own_server, tool, seed):
    # Each database gets shifts of its own.
    draw = random.Random(f"{seed} {'TOOLWEAR_DATABASE_URL' in own_server.environment}")
    with Client(own_server.url, patience_s=5) as client, own_server.plant.store() as store:
        shift = Shift(draw, client, tool, STYLES[seed % len(STYLES)])
        for _ in range(STEPS):
            check(shift, store, shift.step())
        before = everything(client, shift.tool)
        rebuild.drop_caches(store)
        rebuild.build_missing_caches(store)
        assert everything(client, shift.tool) == before
