"""Asking, teaching and export."""
