"""From a workspace's datasets to models that serve. `stages` is where DVC comes in, and calls the rest in this order:

    upgrade      brings dvc.yaml and params.yaml up to the installed toolwear
    loading      reads the datasets, with features from `feature_cache`
    train        fits what is out of date by its `provenance`, as `jobs` in one of Prefect's `flows`
    register     asks the `gate`, and tells the registry
    reporting    scores the candidates, and writes reports/

`adding` and `retraining` are the commands around it: the second runs `export` first, and `deployments` runs it on a
schedule. `turns` lets one of them run at a time.
"""
