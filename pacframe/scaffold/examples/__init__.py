"""One working component of each kind. `pacframe plugins new` copies it, and renames `Example`."""
