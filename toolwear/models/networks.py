"""ONNX Runtime, as every network here runs in it."""

import onnxruntime


def open_network(blob: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # The networks are so small that waking a second thread costs more than it saves.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    return onnxruntime.InferenceSession(blob, options, providers=["CPUExecutionProvider"])
