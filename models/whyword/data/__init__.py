"""Files in and out: tables, corpora in other people's formats, and outputs that are never left half written."""
