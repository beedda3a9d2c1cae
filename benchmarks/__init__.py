"""Relevance and speed of querybag beside its peers: `python -m benchmarks DATA`."""

import os

from querybag.encoders.model_files import MAX_HUB_SECONDS

if int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 0) > MAX_HUB_SECONDS:  # peers and tests fetch models by themselves
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(MAX_HUB_SECONDS)
