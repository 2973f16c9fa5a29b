"""This package decides what goes into a report: the page for a reader, and the steps behind it."""
