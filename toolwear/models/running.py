"""Running members on rows."""

import importlib
from collections.abc import Sequence

from toolwear.errors import BundleError
from toolwear.models.member import Floats, Member, Runner
from toolwear.models.readings import places

KINDS = "toolwear.models.members"


def runner_on(member: Member, columns: Sequence[str]) -> Runner:
    """The member's runner, for rows that have these columns."""
    try:
        runner = importlib.import_module(f"{KINDS}.{member.kind}").runner(member)
    except ModuleNotFoundError as error:
        if error.name != f"{KINDS}.{member.kind}":
            raise
        raise BundleError(f"The model has a member of kind {member.kind!r}. Upgrade toolwear to run it.") from error
    index = places(tuple(columns), member.columns)
    if (index < 0).any():
        raise BundleError(f"A {member.kind} member reads {member.columns[index.argmin()]}, which its model lacks.")
    return lambda rows, memory: runner(rows[:, index], memory)


def run(
    member: Member, columns: Sequence[str], rows: Floats, memory: Floats | None = None
) -> tuple[Floats, Floats | None]:
    return runner_on(member, columns)(rows, memory)
