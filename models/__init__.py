"""Example systems. Each is also a study file that `bayesval run` takes."""
