"""What belongs to a tick: its budget, its figures and its signals."""
