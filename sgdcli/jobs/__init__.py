"""Training as a job: it holds its output, writes the log, and leaves the old files alone if it fails."""
