"""Database connections, transactions and revision counters."""
