"""What replays and trials share: run folders, budgets, statistics and rendering."""
