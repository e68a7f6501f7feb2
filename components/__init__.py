"""voxelecs.components"""

if __name__ != "voxelecs.components":
    # Imported under two names, components stop matching in esper and numba's cache is poisoned.
    raise ImportError("import this package as voxelecs.components")
