"""Records the numpy calls of a rig's control step, by running the very code that training runs.

`standalone` writes the record as Python, and `students` turns it into C.
"""
