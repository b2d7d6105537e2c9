"""The one table of rollouts, and its sources: simulators, journals and log files."""
