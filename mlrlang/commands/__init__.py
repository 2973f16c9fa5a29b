"""This package declares each command once, and interprets them. The commands are in `builtin`."""
