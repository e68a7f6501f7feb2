"""Freezing a game with PyInstaller or Panda3D's `build_apps`. This runs in the build, not in the game."""
