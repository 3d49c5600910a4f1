"""`tapeline replay`, and what can be asked of one."""
