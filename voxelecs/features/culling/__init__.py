"""Occlusion culling: chunks that no viewer could see get no mesh."""
