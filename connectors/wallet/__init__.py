"""The wallet worker's decisions. Every call blocks, and time comes in from outside."""
