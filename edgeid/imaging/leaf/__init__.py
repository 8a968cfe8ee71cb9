"""Finds a leaf on its paper, and draws it in a standard pose. `find` leads through the steps."""
