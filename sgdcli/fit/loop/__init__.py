"""The epochs of a run: the passes, the log, when to stop, and checkpoints."""
