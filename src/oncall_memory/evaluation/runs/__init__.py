"""What replays and trials share: the run folder, its lock and progress, caps and banks."""
