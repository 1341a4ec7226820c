"""`review`, `iterate` and `trees`."""
