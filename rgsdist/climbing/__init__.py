"""Climb from given regions to better ones, on the training table."""
