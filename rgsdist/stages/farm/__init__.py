"""The commands of a run that goes on without a terminal."""
