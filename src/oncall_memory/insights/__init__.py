"""What a history says as a whole: what recurs, what it costs and what was promised."""
