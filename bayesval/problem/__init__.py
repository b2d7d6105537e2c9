"""What is validated: the environment as a map from standard normals, and the failure rule."""
