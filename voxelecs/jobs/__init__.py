"""The thread-pool manager: one pool for all of a game's background work. It knows nothing of voxels."""

from voxelecs.jobs.batching import BatchSizer
from voxelecs.jobs.categories import PoolCategory
from voxelecs.jobs.job import AwaitableFuture, Job, PoolError, cancel_requested, current_job
from voxelecs.jobs.metrics import CategoryMetrics, PoolMetrics
from voxelecs.jobs.pool import ThreadPoolManager

__all__ = [
    "AwaitableFuture",
    "BatchSizer",
    "CategoryMetrics",
    "Job",
    "PoolCategory",
    "PoolError",
    "PoolMetrics",
    "ThreadPoolManager",
    "cancel_requested",
    "current_job",
]
