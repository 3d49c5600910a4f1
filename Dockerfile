# The full image has the C compiler that the engine needs. Only the environment leaves it.
FROM python:3.11.15-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/tapeline
RUN /opt/tapeline/bin/pip install --no-cache-dir --disable-pip-version-check -c constraints.txt .

FROM python:3.11.15-slim-bookworm
# ClickHouse's image has the same ids, so it can read a password that only its owner may.
RUN groupadd --system --gid 101 tapeline && useradd --system --uid 101 --gid 101 tapeline
# A new volume takes its owner and mode from the folder that it is first mounted on.
RUN install -d -o 101 -g 101 -m 700 /data /link /secrets/master /secrets/writer /secrets/auditor /secrets/grafana
COPY --from=build /opt/tapeline /opt/tapeline
ENV PATH=/opt/tapeline/bin:$PATH PYTHONUNBUFFERED=1
USER 101:101
ENTRYPOINT ["tapeline"]
