"""Compiles the user's own numpy and pandas code, by running it once on stand-ins."""
