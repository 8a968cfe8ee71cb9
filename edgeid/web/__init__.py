"""The kiosk and operator pages, and their HTTP API."""
