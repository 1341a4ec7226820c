"""`export`, and its formats."""
