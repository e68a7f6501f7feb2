"""Optional features, one to a folder. Each is built on the public names, as a game's would be."""
