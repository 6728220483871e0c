"""Looking at results: how two clouds differ, in figures and in pictures."""
