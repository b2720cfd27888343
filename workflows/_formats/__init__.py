"""Users' files, read and written: tables, corpora, structures, settings and text."""
