"""What every job shares. Start reading at `job`, and then `fitting`."""
