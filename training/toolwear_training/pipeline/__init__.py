"""The workspace, its DVC stages, the gate, and the Prefect flows that run them."""
