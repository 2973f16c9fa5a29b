"""The public Python interface: the commands, in pandas terms."""
