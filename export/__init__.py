"""Weights to a model bundle."""
