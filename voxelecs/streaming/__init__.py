"""The core that the systems, and a game's own, are built on.

| Part | File |
|---|---|
| The chunk table: each chunk's phase, flags, versions and meshes | `table.py` |
| The job queue | `job_queue.py` |
| Systems, their order and their budget | `scheduler.py`, `budget.py` |
| Resources: a feature's state for one world | `resource.py` |
| The change feed | `changes.py` |
"""
