"""This package averages predictions at set inputs, for `means`, `slopes`, `explain` and their plots."""
