"""What long work says about itself."""

import logging


def log_progress() -> None:
    """Training's messages go to stderr as plain lines, whatever Prefect does to the root logger."""
    logger = logging.getLogger("toolwear_training")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.handlers = [logging.StreamHandler()]
