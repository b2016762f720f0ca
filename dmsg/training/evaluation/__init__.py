"""Scoring a model on held-out slates, beside baselines."""
