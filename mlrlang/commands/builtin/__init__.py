"""The commands. Every module here is imported at start-up, so bodies import what they need themselves."""
