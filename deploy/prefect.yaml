# `prefect deploy --all` in this folder. texseg must be installed where the pool's workers run.
name: texseg
pull: [] # the flow is part of the installed package
deployments:
  - name: nightly
    entrypoint: texseg.flows.tracked.segment_flow
    work_pool:
      name: texseg
    # Prefect stores and shows these, so give credentials to the workers' environment instead.
    parameters:
      inputs: ["{{ $TEXSEG_INPUT }}"]
      store: "{{ $TEXSEG_STORE }}"
      settings:
        scheduler: "{{ $TEXSEG_SCHEDULER }}"
    schedules:
      - slug: nightly
        cron: "0 2 * * *"
        timezone: UTC
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
