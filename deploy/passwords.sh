#!/bin/sh
# Print new passwords, as an env file for compose.yaml or for the chart's secret.
set -eu
for name in POSTGRES_PASSWORD PREFECT_PASSWORD AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY; do
    value=$(openssl rand -hex 16)
    echo "$name=$value"
done
