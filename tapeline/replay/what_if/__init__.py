"""`tapeline replay --what-if`: the recorded flow of customers, under other desk settings."""
