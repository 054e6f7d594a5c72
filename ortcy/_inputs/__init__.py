"""Reads the tables that users pass, in any container, as a model's inputs."""
