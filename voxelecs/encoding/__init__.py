"""Encodes a game's dataclasses as MessagePack, and checks them against their annotations."""
