"""Model files other than JSON, which the core reads itself."""
