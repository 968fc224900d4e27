"""What `new` finds in a legged model, and what it adds to it."""
