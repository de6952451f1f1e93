# From the repository's root:
#   docker build -f deploy/Dockerfile --target serving -t toolwear-serving:0.3.0 .
#   docker build -f deploy/Dockerfile --target training -t toolwear-training:0.3.0 .
#   docker build -f deploy/Dockerfile --target collector -t toolwear-collector:0.3.0 .
FROM python:3.12.11-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONUNBUFFERED=1
# A new named volume takes its owner from the image.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /tmp toolwear \
    && install -d -o toolwear -g toolwear /archive /workspace /prefect /state
COPY constraints.txt deploy/serving-requirements.txt /install/
RUN pip install -r /install/serving-requirements.txt

FROM base AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheels /source

FROM base AS training
# On Kubernetes the workspace's volume belongs to root, and git would refuse it.
RUN apt-get update && apt-get install -y --no-install-recommends git && rm -rf /var/lib/apt/lists/* \
    && git config --system safe.directory /workspace
ENV DVC_SITE_CACHE_DIR=/tmp/dvc
RUN --mount=from=wheel,source=/wheels,target=/wheels pip install -c /install/constraints.txt /wheels/*.whl
USER 10001
WORKDIR /workspace

FROM base AS collector
# asyncua, for OPC UA, is under the LGPL. So only this image has it.
RUN pip install -c /install/constraints.txt asyncua
RUN --mount=from=wheel,source=/wheels,target=/wheels pip install --no-deps /wheels/*.whl
USER 10001
WORKDIR /state

FROM base AS serving
RUN --mount=from=wheel,source=/wheels,target=/wheels pip install --no-deps /wheels/*.whl
USER 10001
WORKDIR /tmp
CMD ["toolwear", "serve", "--host", "0.0.0.0"]
