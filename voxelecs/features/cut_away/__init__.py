"""A cut-away height: hides the world from some z up, and caps the cut."""
