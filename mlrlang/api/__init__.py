"""This package is the public Python interface, which gives the commands in pandas terms."""

from mlrlang.api import pickles as pickles  # It tells `pickle` how to store a model and a design spec.
