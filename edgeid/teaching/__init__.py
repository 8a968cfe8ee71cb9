"""Teaching: the pictures, retraining on them, and switching between models."""
