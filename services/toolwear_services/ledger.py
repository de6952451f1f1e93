"""The steps of every call that writes: read the tool, draft entries for its log, assess it with them, and save."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import sqlalchemy as sa

from toolwear.history.entries import Content, Entry, Place, Told
from toolwear.store import Store, caches, edges, log
from toolwear.store.assessing import Assessed, Assessor, assess
from toolwear.store.edges import Edge
from toolwear.store.errors import UnavailableError
from toolwear.store.log import JournalKind, Posting, Tool
from toolwear_services import notify
from toolwear_services.locks import ToolLocks

Result = TypeVar("Result")


@dataclass(frozen=True)
class Author:
    by: str | None = None
    """Who did it, in the caller's words."""
    key: str | None = None
    """Names the key that was used, without revealing it."""


@dataclass(frozen=True)
class Draft:
    """A tool as it was read, and the entries that a call is to add to its log."""

    tool: Tool
    current: Edge
    """The edge that its next pass goes to."""
    author: Author
    now: float = field(default_factory=time.time)
    postings: list[Posting] = field(default_factory=list)

    def add(
        self,
        place: Place,
        content: Content,
        journal: JournalKind | None = None,
        detail: dict[str, Any] | None = None,
        *,
        edge: int | None = None,
        number: int | None = None,
        at: float | None = None,
        call_id: str | None = None,
        corrects: int | None = None,
        told: Told | None = None,
    ) -> None:
        """Add an entry. `detail`, `edge` and `number` are what the journal shows."""
        seq, when = self.tool.revision + len(self.postings) + 1, self.now if at is None else at
        entry = Entry(seq, place, content, when, self.now, call_id, self.author.by, self.author.key, corrects, told)
        self.postings.append(Posting(entry, edge, number, journal, detail))


@dataclass(frozen=True)
class Ledger:
    store: Store
    locks: ToolLocks = field(default_factory=ToolLocks)

    def retried(self, tool: str, attempt: Callable[[], Result]) -> Result:
        """`attempt` drafts and commits. It runs alone for its tool, and again if another gateway overtakes it."""
        return self.locks.run(tool, attempt)

    @contextmanager
    def drafting(self, process: str, name: str, author: Author) -> Iterator[tuple[sa.Connection, Draft]]:
        with self.store.database.reading() as connection:
            tool, current = edges.current(connection, process, name)
            if tool.current_edge is None:
                raise UnavailableError(f"The log of {name} is being read anew. Try again.")
            yield connection, Draft(tool, current, author)

    def assess(self, by: Assessor, draft: Draft, edge: Edge | None = None, *, explain: bool = False) -> Assessed:
        """The tool with the draft's entries. `edge` names an ended edge if they can't affect any later one."""
        database, pause = self.store.database, self.locks.give_way
        return assess(database, by, draft.tool, edge or draft.current, draft.postings, explain=explain, pause=pause)

    def save(self, assessed: Assessed) -> Assessed:
        with log.revising(self.store.database) as connection:
            caches.save(connection, assessed, notify.action_changed)
        return assessed

    def commit(self, by: Assessor, draft: Draft, edge: Edge | None = None) -> Assessed:
        return self.save(self.assess(by, draft, edge))

    def as_of_now(self, by: Assessor, draft: Draft, edge: Edge) -> str:
        """The edge's assessment as JSON, for a call that changes nothing."""
        if edge.assessed_by == by.label:
            return edge.assessment
        return self.assess(by, draft, edge if edge.ended_at is not None else None).row(edge.edge).assessment
