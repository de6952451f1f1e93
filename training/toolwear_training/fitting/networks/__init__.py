"""The Keras networks: how they are built, trained and written as ONNX."""

import os

# Keras otherwise takes its backend from the user's home folder, and TensorFlow logs its start-up.
os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
