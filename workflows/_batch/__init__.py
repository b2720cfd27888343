"""Job files: many fits and what follows from them, run here or in a scheduler's queue."""
