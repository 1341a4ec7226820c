"""Parse the command line, call a stage, print."""
