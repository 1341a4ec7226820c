"""What a scan, a cut and a region are."""
