"""One declaration for each command, and the interpreter that runs them. The commands are in `builtin`."""
