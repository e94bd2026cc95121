"""Runs and tunes programs on a Dask cluster of unlike devices."""

from mdhc._extras import requiring

with requiring("distributed", extra="cluster"):
    from mdhc.cluster._cluster import Cluster, plan
from mdhc.cluster._job import Job, Outcome

__all__ = ["Cluster", "Job", "Outcome", "plan"]
