"""This package holds the fitted model: how it is made, summarised, stored and applied to new rows."""
