"""What the latest edges of a process show of its fixed life: which of them count, and the life that they propose."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import sqlalchemy as sa

from toolwear.assessment.policy import policy_of
from toolwear.assessment.proposals import EndedEdge, LifeRecord, Proposal, propose
from toolwear.assessment.usage import Work
from toolwear.models.model import Model
from toolwear.process import Process
from toolwear.store import rules, summaries, trials
from toolwear.store.database import Database
from toolwear.store.summaries import EdgeSummary
from toolwear.store.tables import edges
from toolwear.store.trials import Trial
from toolwear.value.shares import fixed_lives, lives_of, usual_work

LATEST_EDGES, PICTURED_EDGES = 100, 20
LAST_CHANGES = 50
"""Of the rules."""
LATELY_S = 30 * 86_400


@dataclass(frozen=True)
class Weighed:
    """An edge that was taken out, and what it counts as."""

    edge: EdgeSummary
    ended: EndedEdge | None
    """None if it doesn't count."""
    why: str


@dataclass(frozen=True)
class LifeEvidence:
    edges: Sequence[Weighed]
    """In the order in which they were taken out."""
    trial: Trial | None
    """The latest."""
    proposal: Proposal | None

    @property
    def counted(self) -> list[EndedEdge]:
        return [each.ended for each in self.edges if each.ended]

    @property
    def pictured(self) -> list[EndedEdge]:
        """Those on trial come before the latest others. The shortest is first."""
        chosen = sorted(self.counted, key=lambda edge: edge.on_trial and edge.current)[-PICTURED_EDGES:]
        return sorted(chosen, key=lambda edge: (edge.reached, edge.sound))


def life_evidence(database: Database, name: str, model: Model) -> LifeEvidence:
    """The latest edges count, and those of the latest trial. No longer life is proposed while a trial runs.

    Training's edges, which may come from a data set, propose only where the life was never changed nor tried.
    """
    process, policy, trial = model.process, policy_of(model), trials.latest(database, name)
    found = _latest_edges(database, name, trial) if process.has_fixed_life else []
    changes = _changes_of_life(database, name)
    since, usual = changes[-1][0] if changes else -math.inf, usual_work(found)
    weighed = [_weighed(edge, process, usual, since) for edge in sorted(found, key=lambda edge: edge.ended_at or 0.0)]
    counted = [(each.edge, each.ended) for each in weighed if each.ended]
    current = [edge for edge, ended in counted if ended.current]
    # An edge uses less of a longer life, so the latest tells how the earlier lives compare with today's.
    shares = [fixed_lives(edge.work, before, usual) for edge in current[-1:] for _, before in changes]
    today = fixed_lives(current[-1].work, process, usual) if current else None
    longest = max((today / share for share in shares if today and share), default=1.0)
    record = LifeRecord([ended for _, ended in counted], _main_operations(process, current, usual), longest)
    proposal = propose(process, record) or (None if changes or trial else policy.proposal)
    if proposal and (trial and trial.is_running if proposal.factor > 1 else policy.basis != "fixed_life"):
        proposal = None  # A model that advises changes an edge before a fixed life that is too long.
    return LifeEvidence(weighed, trial, proposal)


def lately_judged(database: Database) -> dict[str, tuple[int, float]]:
    """The processes that may have a new proposal, each with a mark that changes with its next judged edge."""
    query = sa.select(edges.c.process, sa.func.count(), sa.func.max(edges.c.ended_at)).group_by(edges.c.process)
    rows = database.rows(query.where(summaries.IS_JUDGED, edges.c.ended_at > time.time() - LATELY_S))
    return {name: (count, last) for name, count, last in rows}


def _latest_edges(database: Database, name: str, trial: Trial | None) -> list[EdgeSummary]:
    found = summaries.where(database, edges.c.process == name, latest=LATEST_EDGES)
    if trial and trial.edges and len(found) == LATEST_EDGES:
        of_trial = sa.tuple_(edges.c.tool, edges.c.edge).in_(trial.edges)
        found += summaries.where(database, edges.c.process == name, of_trial, edges.c.ended_at < found[-1].ended_at)
    return found


def _changes_of_life(database: Database, name: str) -> list[tuple[float, Process]]:
    """Each with its time and the rules before it, oldest first. Giving the first life is none."""
    return [
        (each.at, each.before)
        for each in rules.history(database, name, LAST_CHANGES)
        if each.before and each.before.has_fixed_life and lives_of(each.before) != lives_of(each.after)
    ]


def _weighed(edge: EdgeSummary, process: Process, usual: Mapping[str, Work], since: float) -> Weighed:
    """`since` is when the fixed life last changed."""
    lives = fixed_lives(edge.work, process, usual)
    if edge.is_example:
        return Weighed(edge, None, "It is an example.")
    if not edge.is_whole:
        return Weighed(edge, None, "It was put in used, or some of its passes went uncounted.")
    if lives is None:
        return Weighed(edge, None, "It cut an operation that has no life, or its passes gave no seconds.")
    outcome, a_pass = edge.outcome(process.limit_um), lives / edge.passes
    wear_um, judged = edge.evidence()
    good = sum(word == "good" for word in judged.values()) + sum(um <= process.limit_um for um in wear_um.values())
    is_current = (edge.ended_at or 0.0) >= since
    seen = EndedEdge(lives, outcome.sound_at * a_pass, passed=max(good, 1), on_trial=edge.on_trial, current=is_current)
    if outcome.found_at is None:
        if outcome.sound_at:
            return Weighed(edge, seen, f"Seen sound after pass {outcome.sound_at}.")
        told = "It was changed as worn on the advice, which is no judgement" if edge.reason == "worn" else "Not judged"
        return Weighed(edge, replace(seen, suspect=edge.reason == "worn"), f"{told}, so it can't lengthen the life.")
    ended = replace(seen, ended=True, passed=good)
    is_only_judged = judged.get(outcome.found_at) == "worn" and wear_um.get(outcome.found_at, 0) <= process.limit_um
    if is_only_judged and (edge.on_trial or edge.was_warned(process.limit_um)):
        called = replace(ended, reached=outcome.found_at * a_pass, at_a_stop=True)
        return Weighed(edge, called, f"Called worn at the stop after pass {outcome.found_at}.")
    plain = replace(ended, reached=(outcome.passes + 1) * a_pass, sound=outcome.passes * a_pass)
    return Weighed(edge, plain, f"{'Broke' if outcome.broken else 'Wore out'} in pass {outcome.passes + 1}.")


def _main_operations(process: Process, ended: Sequence[EdgeSummary], usual: Mapping[str, Work]) -> list[str]:
    """Those that used at least half an even part of the life that the edges used. Of the others little was seen."""
    used: dict[str, float] = defaultdict(float)
    for work in (work for edge in ended for work in edge.work):
        used[work.operation or ""] += fixed_lives([work], process, usual) or 0.0
    return [name for name, share in used.items() if share >= fmean(used.values()) / 2]
