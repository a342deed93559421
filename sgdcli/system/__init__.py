"""What the operating system gives: threads, signals, limits, locks and atomic files."""
