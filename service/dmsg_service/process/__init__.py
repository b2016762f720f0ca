"""The process itself: its socket, log, memory and priorities."""
