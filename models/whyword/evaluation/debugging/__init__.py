"""Judging what `debug` observes: figures by slice, the trials of words, and the gate. Nothing here runs a model."""
