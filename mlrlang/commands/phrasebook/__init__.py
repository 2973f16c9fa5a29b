"""This package answers people who type R, Stata, SAS or Python, once a statement has failed.

A hint keeps the meaning of what was typed, or says what it cannot carry.
"""
