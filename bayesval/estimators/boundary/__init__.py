"""Where in a box of conditions a policy stops being acceptable."""
