"""Drawing with GLSL, from one source for OpenGL 2.1 and for 3.2 core and later."""
