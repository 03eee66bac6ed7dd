"""The vector autoregression kernel."""
