"""Serves a library's object: compiles what it can be sure of, and has the library run the rest."""
