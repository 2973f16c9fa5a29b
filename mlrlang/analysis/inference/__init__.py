"""This package tests a model's terms, checks its assumptions, and compares it with other models."""
