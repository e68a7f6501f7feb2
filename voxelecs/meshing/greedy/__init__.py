"""The built-in greedy mesher.

`kernel` runs the steps in this order: `gather` (copy the voxels), `masks` (turn them into bits), `faces`
(find the visible ones), `merge` (join them into quads), then `cubes` and `models` (write vertices, with
`shading`).
"""
