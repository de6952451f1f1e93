"""Whether recent passes still resemble those that a model was trained on."""
