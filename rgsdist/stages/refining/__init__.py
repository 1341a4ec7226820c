"""`refine`."""
