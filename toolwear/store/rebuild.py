"""Making the caches from the log: after a migration that has emptied them, and to prove that they hold nothing else."""

import functools
import logging
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from toolwear.assessment.graph import Graph, local_graph
from toolwear.errors import BundleError
from toolwear.models.bundle import untrained
from toolwear.models.model import Model
from toolwear.store import Store, caches, log, registry, tables
from toolwear.store.assessing import assess
from toolwear.store.edges import Edge
from toolwear.store.errors import OvertakenError
from toolwear.store.log import Tool
from toolwear.store.process_tables import processes
from toolwear.store.registry import Edition
from toolwear.store.tables import tools

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LocalAssessor:
    label: str
    model: Model
    graph: Graph


def without_model(edition: Edition) -> LocalAssessor:
    """Under the rules alone, for when the bundle can't be loaded. Its edges stay stale until it can."""
    model = Model(edition.version, edition.todays_process, untrained(edition.process, edition.todays_process))
    return LocalAssessor("", model, local_graph(model))


def drop_caches(store: Store) -> None:
    with store.database.writing() as connection:
        for table in (tables.edges, tables.passes, tables.inspections, tables.checkpoints):
            connection.execute(table.delete())
        connection.execute(tools.update().values(current_edge=None, revision=tools.c.revision + 1))


def build_missing_caches(store: Store) -> None:
    """A tool at a time, so the work may be interrupted, or shared by gateways that start together."""
    missing = sa.select(*tools.c["process", "name", "id", "revision", "current_edge"]).filter_by(current_edge=None)
    with store.database.reading() as connection:
        found = [Tool(*row) for row in connection.execute(missing.order_by(tools.c.process))]
    if found:
        logger.warning("Reading the logs of %d tools anew. That happens once, after an upgrade.", len(found))
    assessor_of = functools.lru_cache(maxsize=1)(functools.partial(_assessor, store))
    for tool in found:
        assessed = assess(store.database, assessor_of(tool.process), tool, Edge(tool.process, tool.name, 1))
        with suppress(OvertakenError), log.revising(store.database) as connection:
            caches.save(connection, assessed, lambda *_: None, rebuilding=True)


def _assessor(store: Store, process: str) -> LocalAssessor:
    with store.database.reading() as connection:  # That of a removed process too.
        edition = Edition(
            *connection.execute(sa.select(*processes.c["serving", "rules"]).filter_by(name=process)).one()
        )
    try:
        model = registry.load_model(store.archive, edition)
    except BundleError:
        return without_model(edition)
    return LocalAssessor(edition.label, model, local_graph(model))
