"""The built-in greedy mesher.

`kernel` runs the steps in this order: `gather` (copy the voxels), `masks` (turn them into bits), `faces`
(find the visible ones; `pieces` takes those that `liquids` slopes or a model cuts), `merge` (join the rest
into quads), then `cubes` and `models` (write vertices, with `shading`, `barriers` and `templates`).
"""
