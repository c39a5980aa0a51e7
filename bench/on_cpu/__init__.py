"""Raddle's CPU back end beside its peers. Everyone gets the processors that the process may use."""
