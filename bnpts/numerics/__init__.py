"""Tensors in, tensors out: log-space functions, random draws and Gaussian algebra."""
