"""Rewrite the scale of `validate`'s z, after `ready-models.toml` has refitted pdb30.

    python examples/calibrate_z.py pdb30.parquet

The structures that the benchmarks hold out are left out here too.
"""

import sys
import zlib

import pandas as pd

from franchise.ramachandran._validation import write_z_reference

table = pd.read_parquet(sys.argv[1])
names = [name for name in table["structure"].unique() if zlib.crc32(name.encode()) % 5]
table = table[table["structure"].isin(names)]
write_z_reference(table.assign(structure=table["structure"] + table["chain"]))
