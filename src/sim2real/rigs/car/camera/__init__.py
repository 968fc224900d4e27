"""The kit's camera: the line on the floor from its pictures, a model of that, and its measuring."""
