"""Removes old signals that training can never use. Features, answers and measurements stay."""

import sqlalchemy as sa

from toolwear.store import Store
from toolwear.store.tables import edges, judgements, of_edge, passes
from toolwear.words import JUDGED


def sweep_one(store: Store, *, ended_before: float) -> bool:
    """Deal with an edge that ended before then: unless it was measured or judged, its signals go. False if none is."""
    due = sa.select(*edges.c["id", "process", "tool", "edge", "revision", "last_measured", "end_reason"])
    with store.database.reading() as connection:
        edge = connection.execute(due.where(edges.c.unswept, edges.c.ended_at < ended_before).limit(1)).first()
        if edge is None:
            return False
        name = {"of_process": edge.process, "of_tool": edge.tool, "of_edge": edge.edge}
        archived = sa.select(passes.c.id, passes.c.signals).where(of_edge(passes), passes.c.signals.is_not(None))
        judged = edge.end_reason in JUDGED or connection.scalar(sa.select(sa.exists().where(of_edge(judgements))), name)
        doomed = [] if judged or edge.last_measured >= 0 else connection.execute(archived, name).all()
    # Files go first: after a crash the edge is still due, where the other order would strand them.
    store.archive.remove([row.signals for row in doomed])
    with store.database.writing() as connection:
        if doomed:
            forget = passes.update().where(passes.c.id == sa.bindparam("row")).values(signals=None)
            connection.execute(forget, [{"row": row.id} for row in doomed])
        connection.execute(edges.update().filter_by(id=edge.id, revision=edge.revision).values(unswept=False))
    return True
