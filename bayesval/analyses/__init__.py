"""One module per question that users ask, each with its result."""
