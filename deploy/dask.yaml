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
    pre-spawn-environ: # Dask's default makes FFT work half as slow again
      MALLOC_TRIM_THRESHOLD_: 268435456
      MALLOC_MMAP_THRESHOLD_: 33554432
