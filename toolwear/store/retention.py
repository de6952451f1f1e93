"""Removes old signals that training can never use. Features, answers and measurements stay."""

import sqlalchemy as sa

from toolwear.store import Store, log
from toolwear.store.tables import edges, events, of_edge, passes, with_entry
from toolwear.words import JUDGED


def sweep_one(store: Store, *, ended_before: float) -> bool:
    """Deal with an edge that ended before then: unless it was measured or judged, its signals go. False if none is."""
    due = sa.select(*edges.c["id", "process", "tool", "edge", "is_inspected", "end_reason"])
    with store.database.reading() as connection:
        edge = connection.execute(due.where(edges.c.unswept, edges.c.ended_at < ended_before).limit(1)).first()
        if edge is None:
            return False
        name = {"of_process": edge.process, "of_tool": edge.tool, "of_edge": edge.edge}
        payloads = sa.select(events.c.payload).select_from(with_entry(passes)).where(of_edge(passes))
        unwanted = [] if edge.is_inspected or edge.end_reason in JUDGED else connection.scalars(payloads, name).all()
    # Files go first: after a crash the edge is still due, where the other order would strand them.
    store.archive.remove([key for payload in unwanted if (key := log.content_of(payload).signals)])
    with store.database.writing() as connection:
        swept = edges.update().filter_by(id=edge.id, is_inspected=edge.is_inspected)
        connection.execute(swept.values(unswept=False))
    return True
