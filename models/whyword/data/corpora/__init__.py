"""Data sets and annotation exports in their makers' own formats.

Start at `source.py`, which tells the format and hands the file to that format's module. docs/rationales.md describes
the formats.
"""
