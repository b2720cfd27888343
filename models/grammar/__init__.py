"""The HDP-PCFG: a treebank grammar whose symbols split into subsymbols."""
