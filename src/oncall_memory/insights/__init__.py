"""What a history says as a whole: the failures that recur."""
