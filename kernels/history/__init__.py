"""A replayed history's rules. Each stage sees one tile of products, and works on eight at a time."""

PLAIN_LOOPS = True
