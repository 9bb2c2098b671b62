"""A simulated rover, people who drive it, and jobs to teach it. See docs/rover.md."""
