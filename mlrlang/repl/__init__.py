"""The terminal: printing results, and the interactive prompt."""
