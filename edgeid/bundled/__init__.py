"""The bundled leaf model, and the code that rebuilds it."""
