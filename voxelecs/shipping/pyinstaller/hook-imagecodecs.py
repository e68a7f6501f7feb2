"""Keeps imagecodecs from bringing in plotting libraries. A game that imports one still gets it."""

from voxelecs.shipping.contents import UNUSED_MODULES

excludedimports = UNUSED_MODULES
