"""Results for people: tables, plots, pages and films."""
