# From the repository's root: docker build -f deploy/Dockerfile -t texseg:0.1.0 .
FROM python:3.13.7-slim-bookworm AS build
WORKDIR /source
COPY deploy/requirements.txt ./
RUN python -m venv /opt/texseg && /opt/texseg/bin/pip install --no-cache-dir -r requirements.txt
COPY pyproject.toml README.md ./
COPY texseg texseg
COPY flows flows
COPY storage storage
COPY tasks tasks
RUN /opt/texseg/bin/pip install --no-cache-dir --no-deps .

FROM python:3.13.7-slim-bookworm
# rasterio's wheel needs libexpat. A new volume takes the owner of the folder that it covers.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 openssl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home texseg \
    && install -d -o texseg /srv/prefect /srv/tls
COPY --from=build /opt/texseg /opt/texseg
COPY deploy/certificates.sh deploy/prefect.yaml deploy/dask.yaml /srv/deploy/
ENV PATH=/opt/texseg/bin:$PATH
ENV DASK_CONFIG=/srv/deploy/dask.yaml
ENV DO_NOT_TRACK=1
ENV PREFECT_SERVER_ANALYTICS_ENABLED=false
ENV PYTHONUNBUFFERED=1
USER 10001
WORKDIR /srv/deploy
CMD ["texseg", "--help"]
