"""A rate limit."""


class TokenBucket:
    """Allows `per_second` on average, and up to `burst` at once. It starts full."""

    def __init__(self, per_second: float, burst: float) -> None:
        self.per_second = per_second
        self.burst = burst
        self._tokens = burst
        self._time: float | None = None

    def take(self, amount: float, now: float) -> bool:
        """Take `amount` at the time `now`, in seconds, or return False and take nothing."""
        if self._time is None:
            self._time = now
        elif now > self._time:
            self._tokens = min(self.burst, self._tokens + (now - self._time) * self.per_second)
            self._time = now
        if amount > self._tokens:
            return False
        self._tokens -= amount
        return True
