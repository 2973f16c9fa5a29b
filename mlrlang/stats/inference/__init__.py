"""This package holds the tests and checks of a fit, as arrays in and arrays out."""
