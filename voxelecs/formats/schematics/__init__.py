"""Minecraft's and Luanti's building files: five formats in, and Sponge `.schem` out."""
