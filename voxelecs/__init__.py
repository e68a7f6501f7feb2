"""An endless, editable voxel world for Panda3D games."""
