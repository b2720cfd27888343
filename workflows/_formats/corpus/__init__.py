"""Reading documents, in any of the forms that they come in, as word counts."""
