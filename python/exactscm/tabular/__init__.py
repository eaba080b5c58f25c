"""Tables of data: files, columns and rows."""
