"""Whether the exchange has what it owes: for the audit, and beside the proof of liabilities."""
