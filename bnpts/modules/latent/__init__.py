"""Stationary Gaussian processes with unit variance, which drive the sticks."""
