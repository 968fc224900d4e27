"""Ground truth from a phone video, measured in the car's own frame.

Points are complex numbers, x to the right and y down as in a picture, until `following` gives its
results in the car's usual frame. Places on the floor are in heights of the camera.
"""
