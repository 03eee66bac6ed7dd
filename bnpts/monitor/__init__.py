"""Callbacks that watch a run between chunks."""
