"""`report.html`, and the video in it."""
