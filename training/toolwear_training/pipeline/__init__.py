"""From a workspace's datasets to models that serve. DVC decides what must run, and calls `stages`.

`retraining` is the command around them: it runs `export` first, and `deployments` runs it on a schedule.
"""
