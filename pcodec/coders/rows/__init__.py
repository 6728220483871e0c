"""The exact coder for rows in their own order: each column is predicted from related rows and earlier columns."""
