"""`dmsg report`: each arm's figures from a log, and whether one arm beats another."""
