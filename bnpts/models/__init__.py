"""The mixture, which assembles modules, and the moves that span them."""
