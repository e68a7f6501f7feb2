"""Sky light and coloured block light, as a pure function of the chunks around."""
