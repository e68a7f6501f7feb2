"""The built-in mesher's kernel. In order: gather, masks, faces, merge, then cubes and models with shading."""
