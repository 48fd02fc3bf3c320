"""Reading what AI agent frameworks store as a conversation. This package does no I/O."""
