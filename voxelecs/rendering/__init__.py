"""Draws meshes with Panda3D: nodes, shaders, textures, sky and the floating origin."""
