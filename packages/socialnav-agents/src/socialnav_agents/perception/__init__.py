"""Networks that label what the camera sees, and the frames that they learn from."""
