"""Data sets and annotation exports in their makers' own formats."""
