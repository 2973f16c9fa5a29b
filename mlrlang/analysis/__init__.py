"""This package answers the questions that can be asked of a model or a table, each with a `Result`."""
