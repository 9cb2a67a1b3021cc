"""Builds random jobs together with their expected outputs and bounds on their rounding errors."""
