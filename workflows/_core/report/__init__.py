"""One self-contained HTML page about a fit. Jobs supply `sections`."""
