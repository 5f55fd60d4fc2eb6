"""Adapters from `Parser` to pandas, Ray Data and spaCy."""
