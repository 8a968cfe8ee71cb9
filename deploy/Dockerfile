# edgeid for x86-64 and 64-bit ARM: see docs/containers.md. Build it from the top of the checkout.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/edgeid
COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY models /src/models
COPY edgeid /src/edgeid
COPY plugins /src/plugins
# Further packages for pip, such as /src/plugins/edgeid-gabor.
ARG PLUGINS=""
RUN /opt/edgeid/bin/pip install --no-cache-dir --prefer-binary --constraint /src/constraints.txt \
    /src ${PLUGINS}

FROM ${BASE}
# Those of whoever owns the folder that is mounted at /data.
ARG UID=1000
ARG GID=1000
RUN groupadd --non-unique --gid "${GID}" edgeid \
    && useradd --non-unique --uid "${UID}" --gid edgeid --home-dir /cache --no-create-home edgeid \
    && install -d -o edgeid -g edgeid -m 0750 /data /state /cache
COPY --from=build /opt/edgeid /opt/edgeid
# Kernels are compiled for the processor that runs them, so they are kept in a volume.
ENV PATH=/opt/edgeid/bin:$PATH \
    EDGEID_CONFIG=/data/edgeid.toml \
    NUMBA_CACHE_DIR=/cache/kernels \
    XDG_CACHE_HOME=/cache \
    ORT_DISABLE_TELEMETRY=1
USER ${UID}:${GID}
WORKDIR /data
VOLUME /state /cache
HEALTHCHECK --interval=60s --timeout=20s --start-period=15m CMD ["edgeid", "status"]
ENTRYPOINT ["edgeid"]
CMD ["watch"]
