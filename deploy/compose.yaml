# The whole stack on one machine. See docs/deploy.md.
#   (umask 077; sh passwords.sh > .env) && docker compose up --build --detach
name: texseg

x-texseg: &texseg
  image: texseg:0.1.0
  pull_policy: never # it is built below
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?make .env with passwords.sh}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?make .env with passwords.sh}

x-s3: &s3
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333

x-prefect: &prefect
  PREFECT_API_URL: http://prefect-server:4200/api
  PREFECT_API_AUTH_STRING: &login admin:${PREFECT_PASSWORD:?make .env with passwords.sh}

x-patience: &patience
  interval: 10s
  timeout: 10s
  start_period: 3m

services:
  postgres:
    image: postgres:17.6-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make .env with passwords.sh}
      PGDATA: /srv/postgres/data
    volumes: ["postgres:/srv/postgres"]
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --host=postgres, --username=prefect]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 gateway asks for a key, so the rest listens on the container's own loopback.
    command:
      - server
      - -dir=/srv/s3
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    entrypoint: [weed]
    environment: *s3-keys
    volumes: ["s3:/srv/s3"]
    ports: ["127.0.0.1:8333:8333"]
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  certificates:
    <<: *texseg
    build: { context: .., dockerfile: deploy/Dockerfile }
    pull_policy: build
    restart: "no"
    command: [sh, certificates.sh, /srv/tls]
    volumes: ["tls:/srv/tls"]

  prefect-server:
    <<: *texseg
    command: [prefect, server, start, --host, 0.0.0.0]
    environment:
      PREFECT_HOME: /srv/prefect
      PREFECT_SERVER_API_AUTH_STRING: *login
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD}@postgres/prefect
      # Leases in memory are lost in a restart, and the slot of a run would stay taken.
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /srv/prefect/ui
    volumes: ["prefect:/srv/prefect"]
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:4200/api/health')"]

  prefect-deploy:
    <<: *texseg
    restart: "no"
    command:
      - sh
      - -c
      - prefect work-pool create texseg --type process --overwrite && prefect --no-prompt deploy --all
    environment:
      <<: *prefect
      TEXSEG_INPUT: ${TEXSEG_INPUT:-s3://texseg/images}
      TEXSEG_STORE: &store ${TEXSEG_STORE:-s3://texseg/results.zarr}
      TEXSEG_SCHEDULER: tls://dask-scheduler:8786
    depends_on:
      prefect-server: { condition: service_healthy }

  prefect-worker:
    <<: *texseg
    command: [prefect, worker, start, --pool, texseg]
    environment:
      <<: [*s3, *prefect]
      DASK_DISTRIBUTED__DASHBOARD__LINK: http://127.0.0.1:8787/status
    volumes: ["tls:/srv/tls:ro"]
    depends_on:
      prefect-deploy: { condition: service_completed_successfully }
      dask-scheduler: { condition: service_healthy }
      s3: { condition: service_healthy }

  dask-scheduler:
    <<: *texseg
    command: [dask, scheduler, --host, "tls://dask-scheduler:8786", --dashboard-address, "0.0.0.0:8787"]
    volumes: ["tls:/srv/tls:ro"]
    ports: ["127.0.0.1:8787:8787"] # the dashboard; the scheduler itself is not published
    depends_on:
      certificates: { condition: service_completed_successfully }
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8787/health')"]

  dask-worker:
    <<: *texseg
    command: [dask, worker, "tls://dask-scheduler:8786", --nthreads, "1", --memory-limit, 2GB]
    environment: *s3
    volumes: ["tls:/srv/tls:ro"]
    deploy:
      replicas: ${TEXSEG_WORKERS:-2}
    depends_on:
      dask-scheduler: { condition: service_healthy }

  metrics:
    <<: *texseg
    command: [texseg, metrics, *store, --host, 0.0.0.0, --port, "9464"]
    environment: *s3
    ports: ["127.0.0.1:9464:9464"]
    depends_on:
      s3: { condition: service_healthy }

volumes:
  postgres:
  prefect:
  s3:
  tls:
