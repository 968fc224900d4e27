"""A jointed robot that is driven straight through its servo bus."""
