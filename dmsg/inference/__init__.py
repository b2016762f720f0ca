"""A model package at run time, and the generator that makes slates with it."""
