"""Brushes for smooth ground."""
