"""This module runs the command line for `python -m mlrlang`."""

from mlrlang.cli import main

main()
