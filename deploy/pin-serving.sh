#!/bin/sh
# Writes deploy/serving-requirements.txt: the dependencies under "# Serving" in pyproject.toml, at their pinned versions.
set -eu
cd "$(dirname "$0")/.."
sed -n '/# Serving/,/# Training/s/^ *"\([^"]*\)",.*/\1/p' pyproject.toml |
    uv pip compile - --quiet -c constraints.txt --universal --python-version 3.11 --no-annotate \
        --custom-compile-command deploy/pin-serving.sh -o deploy/serving-requirements.txt
