"""A recurrent network in ONNX. Its outputs are the wear and, if it learned that, the wear after the next pass."""

import numpy as np

from toolwear.models.member import Floats, Member, Runner, open_network


def runner(member: Member) -> Runner:
    network = open_network(member.blobs["network"])
    memory_size, outputs = network.get_inputs()[1].shape[-1], network.get_outputs()[0].shape[-1]
    arrays = member.arrays

    def run(rows: Floats, memory: Floats | None) -> tuple[Floats, Floats]:
        standard = ((rows - arrays["centre"]) / arrays["scale"]).clip(-arrays["bound"], arrays["bound"])
        state = np.asarray(np.zeros(memory_size) if memory is None else memory, np.float32).reshape(1, 1, -1)
        answers = np.empty((len(rows), outputs))
        # One step a call, so that a pass gives the same bits alone and in a batch.
        for index, row in enumerate(standard.astype(np.float32)[:, None, None]):
            answer, state = network.run(None, {"row": row, "memory": state})
            answers[index] = answer[0, 0]
        target = answers * arrays["target_scale"] + (rows * arrays["base"]).sum(axis=1, keepdims=True)
        return np.maximum(target, 0) ** arrays["power"], state.ravel().astype(np.float64)

    return run
