"""This package holds the commands.

Every module here is imported at start-up, so bodies and steps import the numeric layers themselves.
"""
