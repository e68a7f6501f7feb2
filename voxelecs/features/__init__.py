"""Optional features, one to a folder. Their systems are in `systems/`, and their components in `components/`.

Each reaches scheduling and the world's state through the public names, as a game would. It may import kernels
and rendering code directly. `start_features`, in `world/settings.py`, starts those that a setting asks for.
"""
