"""Who may do what: tokens, the PIN, sessions and limits."""
