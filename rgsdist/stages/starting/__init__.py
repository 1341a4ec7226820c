"""`inspect` and `init`."""
