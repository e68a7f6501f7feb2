"""Which chunks are wanted, in what order, and the jobs that work on them."""
