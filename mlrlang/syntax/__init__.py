"""Text to frozen nodes that keep their spans."""
