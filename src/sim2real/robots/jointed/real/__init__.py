"""The real robot: its driver, the check of its directions, and the experiment `excite`."""
