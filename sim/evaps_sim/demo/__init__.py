"""`make demo`: the daemon recovers a hidden program from five outcomes in ViZDoom."""
