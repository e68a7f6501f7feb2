"""Blocks from Minecraft and Luanti files. A block's name is its whole definition.

`minecraft` and `luanti` read a name as a `Reading`. `materials` and `textures` give its colours, `forms` its
shape, and `adding` makes a block of the two.
"""
