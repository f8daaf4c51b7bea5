# Required: the image that you built from deploy/Dockerfile, and the archive.
image: ""
input: "" # s3://bucket/images
store: "" # s3://bucket/results.zarr

# Options of `texseg segment`, such as [--shared, --classes, "5"].
options: []
schedule: "0 2 * * *"

# Secrets that you create. There are no defaults for their contents.
secrets:
  # Variables: AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION, AWS_ENDPOINT_URL; and, to
  # track the runs, PREFECT_API_URL with PREFECT_API_AUTH_STRING or PREFECT_API_KEY.
  environment: texseg-environment
  # The files that deploy/certificates.sh makes.
  tls: texseg-tls

workers: 4 # of one core each

resources:
  driver:
    requests: { cpu: 250m, memory: 1Gi }
    limits: { memory: 4Gi }
  scheduler:
    requests: { cpu: 500m, memory: 512Mi }
    limits: { memory: 2Gi }
  worker:
    requests: { cpu: "1", memory: 2Gi }
    limits: { memory: 2Gi }
  metrics:
    requests: { cpu: 50m, memory: 256Mi }
    limits: { memory: 2Gi }

# Who may read the metrics and the dashboard, as NetworkPolicy peers. For example:
#   - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: monitoring } }
monitoringFrom: []
