"""The small collaborators that the systems share: the chunk index, queues, job lanes, viewers and signals."""
