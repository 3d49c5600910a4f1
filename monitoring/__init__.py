"""What every process tells of itself: its metrics, its health and its time."""
