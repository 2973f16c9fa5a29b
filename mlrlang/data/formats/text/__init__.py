"""CSV and other delimited text, also compressed."""
