"""Moves that are written once, against the interfaces of the parts."""
