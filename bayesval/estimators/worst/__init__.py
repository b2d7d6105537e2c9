"""A global search for the lowest expected cost, in a box or a ball."""
