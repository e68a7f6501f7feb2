"""Keeps tifffile from bringing in the libraries that it can plot with. A game that imports one still gets it."""

from voxelecs.shipping.contents import UNUSED_MODULES

excludedimports = UNUSED_MODULES
