"""Closed-loop benchmarks of learning from driving. See docs/driving.md."""
