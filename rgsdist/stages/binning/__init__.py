"""`bin` and `collapse`."""
