"""The way of a file from a source to the journal."""
