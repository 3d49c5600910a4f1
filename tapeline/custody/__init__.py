"""Custody at the command line: the chains' settings, keystores and refills."""
