"""Typed columns, tables that are read a block at a time, and their readers and writers."""
