"""The stages that replace the blocky ones in a generator with `smooth=True`."""
