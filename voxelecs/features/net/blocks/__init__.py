"""Sends a registry's definitions and textures from a server to its clients."""
