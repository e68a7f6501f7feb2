"""The debug overlay."""
