"""How the report of `debug` is shown: as a page, in a notebook, and as plain text."""
