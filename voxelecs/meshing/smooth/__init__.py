"""The mesher of smooth ground: surface nets. It is imported only when a smooth block is first meshed."""
