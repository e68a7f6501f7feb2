"""The core that the systems, and a game's own, are built on.

`table.py` has each chunk's state, `job_queue.py` the jobs, `scheduler.py` and `budget.py` the running of
systems, `resource.py` a feature's state for one world, and `changes.py` the change feed.
"""
