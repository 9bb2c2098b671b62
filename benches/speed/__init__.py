"""evaps beside the same method in Python. docs/speed.md has the method."""
