"""Prefect flows: the order of the stages."""

import os

# Prefect reads these when it is imported, and the servers that texseg starts inherit them.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
