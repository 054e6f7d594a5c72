"""The typed program that every importer writes, and that the compiler and the exporter read."""
