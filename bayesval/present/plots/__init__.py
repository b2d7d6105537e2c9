"""The plots of each kind of result, in a module named after the kind."""
