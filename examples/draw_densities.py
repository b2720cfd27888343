"""Draw a few of a result's densities: python draw_densities.py RESULT PICTURE"""

import sys

import franchise

result, picture = sys.argv[1:]
franchise.load(result).plot().savefig(picture, dpi=110)
print(f"\nDrew {picture}")
