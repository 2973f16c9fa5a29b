"""This package turns a formula and some rows into a frozen recipe for the design matrix."""
