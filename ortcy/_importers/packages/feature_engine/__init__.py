"""feature-engine's transformers, but for those that drop rows or draw random values."""

from ortcy._importers.packages.feature_engine import categories, creation, dates, numbers, selection

__all__ = ["categories", "creation", "dates", "numbers", "selection"]
