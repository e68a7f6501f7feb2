"""Batch sizes that tune themselves."""

from voxelecs.jobs.arguments import check_count, check_seconds

_SMOOTHING = 0.3


class BatchSizer:
    """Chooses how many items to put in one job, so that a job takes about `target` seconds.

    A worker needs the GIL back after each job, and waits up to 5 ms for it while the game runs Python.
    Much shorter jobs spend most of their time in that wait; much longer ones make urgent work queue.
    Use a sizer from one thread.

    Args:
        target: Seconds that a batch should take.
        initial: The size before anything has been measured.
        minimum: The smallest size.
        maximum: The largest size.

    Attributes:
        size: How many items to put in the next batch.
        seconds_per_item: The running estimate, or None before the first `record`.
    """

    def __init__(
        self, target: float = 0.02, *, initial: int | None = None, minimum: int = 1, maximum: int = 256
    ) -> None:
        self.target = check_seconds(target, "target")
        self.minimum = check_count(minimum, "minimum", 1)
        self.maximum = check_count(maximum, "maximum", self.minimum)
        self.size = self.minimum if initial is None else check_count(initial, "initial", minimum, maximum)
        self.seconds_per_item: float | None = None

    def record(self, count: int, seconds: float) -> None:
        """Learn from a batch of `count` items that took `seconds`."""
        seconds = check_seconds(seconds, "seconds")
        if check_count(count, "count", 0) == 0:
            return
        cost = seconds / count
        if self.seconds_per_item is not None:
            # A batch smaller than `size` counts for less. The estimate falls faster than it rises, since an
            # outlier (a compile, a wait for the GIL) is always too slow, never too fast.
            weight = _SMOOTHING * min(1.0, count / self.size)
            if cost < self.seconds_per_item:
                weight *= 2
            cost = self.seconds_per_item + weight * (cost - self.seconds_per_item)
        self.seconds_per_item = cost
        ideal = self.target / cost if cost > 0 else self.maximum
        # The size at most doubles, or a run of cheap items could lead to a huge batch of expensive ones.
        self.size = max(self.minimum, round(min(ideal, 2 * self.size, self.maximum)))
