"""Posteriors and diagnostics on plain arrays. Imports neither PyMC nor Matplotlib."""
