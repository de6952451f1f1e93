"""A power law in age and settings, which is a line in their logarithms."""

import numpy as np

from toolwear.models.member import Floats, Member, Runner


def runner(member: Member) -> Runner:
    arrays = member.arrays

    def run(rows: Floats, memory: Floats | None) -> tuple[Floats, None]:
        shifted_um = np.exp(np.einsum("rc,c->r", rows, arrays["slopes"]) + arrays["intercept"])
        return np.maximum(shifted_um - arrays["shift_um"], 0)[:, None], None

    return run
