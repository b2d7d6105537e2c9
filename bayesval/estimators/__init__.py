"""Ways to estimate a failure probability, one module each, all behind `interface`."""
