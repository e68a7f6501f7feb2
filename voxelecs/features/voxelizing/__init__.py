"""Turning triangle meshes into models."""
