"""Results for people: pages, pictures and films."""
