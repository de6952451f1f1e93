#!/bin/sh
# Writes the requirements of the two lighter installs: groups of pyproject.toml, with all they need, at pinned versions.
set -eu
cd "$(dirname "$0")/.."

pin() {
    sed -n "/# Collecting/,/# $2/s/^ *\"\([^\"]*\)\",.*/\1/p" pyproject.toml |
        uv pip compile - --quiet -c constraints.txt --universal --python-version 3.11 --no-annotate \
            --custom-compile-command deploy/pin-requirements.sh -o "deploy/$1-requirements.txt"
}

pin collector Serving
pin serving Training
