"""Words, masks, and rationales mapped onto words. Nothing here opens a file or runs a model."""
