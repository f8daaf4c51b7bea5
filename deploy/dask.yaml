# Dask's configuration for a scheduler, its workers and the driver. Name it in DASK_CONFIG.
distributed:
  comm:
    # Whoever can talk to a scheduler can run code on the cluster, so each side shows a certificate.
    require-encryption: true
    tls:
      ca-file: /srv/tls/ca.crt
      scheduler: { cert: /srv/tls/tls.crt, key: /srv/tls/tls.key }
      worker: { cert: /srv/tls/tls.crt, key: /srv/tls/tls.key }
      client: { cert: /srv/tls/tls.crt, key: /srv/tls/tls.key }
  scheduler:
    allowed-failures: 1 # texseg then finds the task to blame
  worker:
    # The memory is the tasks' own, so there is nothing to spill, and a pause would never end.
    memory: { target: false, spill: false, pause: false }
  nanny:
    # Keep freed memory in one heap, for the next tile. Page faults make labelling half as slow again.
    pre-spawn-environ:
      MALLOC_TRIM_THRESHOLD_: 1073741824
      MALLOC_MMAP_MAX_: 0
      MALLOC_ARENA_MAX: 1
