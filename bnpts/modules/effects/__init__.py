"""Effects, which add to a kernel's location."""
