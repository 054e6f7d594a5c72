"""skrub's TableVectorizer and the steps that it is made of, for pandas."""

from ortcy._importers.packages.skrub import columns, steps

__all__ = ["columns", "steps"]
