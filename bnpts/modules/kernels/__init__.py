"""Kernels: the law of the response in one component."""
