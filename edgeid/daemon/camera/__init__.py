"""Turns a camera's frames into one record for each object."""
