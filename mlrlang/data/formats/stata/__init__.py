"""Stata's dta."""
