"""From a formula and rows to a frozen recipe for the design matrix."""
