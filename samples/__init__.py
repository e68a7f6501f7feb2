"""voxelecs.samples"""

if __name__ != "voxelecs.samples":
    # Imported under two names, components stop matching in esper and numba's cache is poisoned.
    raise ImportError("import this package as voxelecs.samples")
