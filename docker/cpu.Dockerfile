# From the repository's root: docker build -f docker/cpu.Dockerfile -t socialnav .
FROM python:3.14-slim-trixie

# g++ builds pyrvo.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends make g++ \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/socialnav
COPY . .
RUN PIP_NO_CACHE_DIR=1 make install EXTRAS=basis,rvo2

ENV PATH=/opt/socialnav/.venv/bin:$PATH
WORKDIR /data
ENTRYPOINT ["socialnav"]
