"""Configs, sweeps and the command line: thin layers over `fit`."""
