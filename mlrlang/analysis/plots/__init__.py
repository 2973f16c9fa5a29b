"""This package reduces tables and models to the marks of a plot, which `render` draws."""
