"""Shards, rounds, chains and result files, for any model. Start reading at `protocol`."""
