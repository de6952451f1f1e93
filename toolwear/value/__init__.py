"""What the advice has been worth, from the records alone."""
