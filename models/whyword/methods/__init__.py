"""One file a method, and their registry. A file that has a `METHOD` is the method of that file's name."""
