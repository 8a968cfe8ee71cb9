"""Identifying stored pictures again, as `edgeid reidentify` and the Teach page ask for."""
