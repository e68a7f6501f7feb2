"""The mesher of smooth ground: surface nets. It is imported only once a registry has a smooth block."""
