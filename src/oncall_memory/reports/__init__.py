"""Reports as HTML files that load nothing: their frame, their style and their rendering."""
