"""Latent courses in real time, measured with noise."""
