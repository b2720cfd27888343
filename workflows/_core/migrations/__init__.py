"""The one place that knows what earlier releases stored. `tests/frozen` holds it to that."""
