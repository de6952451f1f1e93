"""The Keras networks: how they are built, trained and written as ONNX."""

import os

# Keras otherwise takes its backend from the user's home folder, and TensorFlow logs its start-up.
os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# Training runs a worker on each core, and the networks are so small that a second thread costs more than it saves.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
