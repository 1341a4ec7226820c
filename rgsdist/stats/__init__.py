"""Sums to figures of merit and binnings."""
