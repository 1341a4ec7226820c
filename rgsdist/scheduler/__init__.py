"""Run a plan: the driver loop, on threads or on dask."""
