"""The fit of jointed robots, beside its peers, on real recordings."""
