"""Tests of a fit's coefficients, and of its assumptions."""
