"""The recurrent Chinese restaurant process, with dishes that drift."""
