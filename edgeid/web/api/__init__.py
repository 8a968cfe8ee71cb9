"""The HTTP API, one file a topic. docs/http-api.md describes it."""
