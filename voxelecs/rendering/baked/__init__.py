"""Drawing with no shaders: light is baked into vertex colours."""
