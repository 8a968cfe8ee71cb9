"""Child processes, which can be killed where a thread cannot."""
