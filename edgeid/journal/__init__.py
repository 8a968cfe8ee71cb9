"""The SQLite journal, which is the daemon's only commit point. All SQL is here."""
