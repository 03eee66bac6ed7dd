"""Weights over components."""
