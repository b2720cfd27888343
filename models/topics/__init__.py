"""Topics of a corpus: documents are restaurants, and topics their dishes. Start at `model`."""
