"""The words and tables of each kind of result, in a module named after the kind."""
