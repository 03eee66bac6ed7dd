"""Maps from a standard Normal to a stick."""
