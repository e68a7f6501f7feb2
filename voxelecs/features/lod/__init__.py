"""The far view: rings of coarser tiles around the full-detail chunks."""
