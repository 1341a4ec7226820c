"""Plans, and the pure functions that workers run."""
