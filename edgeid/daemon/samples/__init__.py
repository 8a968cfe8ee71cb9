"""Samples: several pictures of one thing, its declared species, and the verdict on it."""
