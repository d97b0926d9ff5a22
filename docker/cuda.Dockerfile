# From the repository's root: docker build -f docker/cuda.Dockerfile -t socialnav-cuda .
FROM mambaorg/micromamba:2.3.2 AS habitat
# habitat-sim keeps a Python of its own, whichever its package needs.
RUN micromamba create -y -p /opt/conda/envs/habitat -c conda-forge -c aihabitat \
    "habitat-sim>=0.3.3" headless withbullet

FROM python:3.14-slim-trixie

# CUDA's libraries come as wheels. g++ is for torch.compile and pyrvo, and the rest for EGL.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends make g++ libegl1 libgl1 libopengl0 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=habitat /opt/conda/envs/habitat /opt/conda/envs/habitat

WORKDIR /opt/socialnav
COPY . .
RUN PIP_NO_CACHE_DIR=1 make install EXTRAS=basis,cuda,rvo2

ENV PATH=/opt/socialnav/.venv/bin:$PATH \
    HABITAT_PYTHON=/opt/conda/envs/habitat/bin/python \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,graphics,utility
WORKDIR /data
ENTRYPOINT ["socialnav"]
