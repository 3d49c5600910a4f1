"""Deposits and withdrawals in the exchange's own terms, for every dialect and for operators."""
