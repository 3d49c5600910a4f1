"""The venue worker. It keeps nothing: the log says what to send, and the venue what happened."""
