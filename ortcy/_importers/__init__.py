"""Reads trained models, and converted ones, into programs. Each importer writes nothing else."""
