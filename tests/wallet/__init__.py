"""The wallet worker, against real nodes."""
