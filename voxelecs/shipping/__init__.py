"""Freezing a game with PyInstaller or Panda3D's `build_apps`. This runs in the build, and never in the game."""
