"""Messages, and how names and numbers are written."""
