"""Networks and their batches."""
