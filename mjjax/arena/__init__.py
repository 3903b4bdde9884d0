"""Players, batched play, the referee and tournaments."""
