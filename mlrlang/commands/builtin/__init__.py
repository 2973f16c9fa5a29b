"""The commands. Every module here is imported at start-up, so each imports its machinery inside its bodies."""
