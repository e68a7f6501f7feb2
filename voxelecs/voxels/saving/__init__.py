"""The save file: its format, the SQLite store, and the queue that writes to it off the main thread."""
