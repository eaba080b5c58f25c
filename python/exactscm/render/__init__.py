"""Results for people: in a terminal, a page, a picture or an export."""
