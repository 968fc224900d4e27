"""The steps from measurements to a controller, as Python functions. The commands call these."""
