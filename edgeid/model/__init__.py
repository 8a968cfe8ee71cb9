"""A trained model: its file, its cascade and its verdicts."""
