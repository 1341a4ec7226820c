"""Batch systems: write job scripts, submit them, and ask what became of them."""
