"""How gateways and workers in other processes reach a sequencer."""
