"""The demonstration, and the code that rebuilds the bundled model."""
