"""Every variable that an images result stores."""

from franchise._core.variables import GAUSSIANS, HDP_TRACES
from franchise.pipeline.results import Variable

TRACES = HDP_TRACES | {
    "lp": Variable("", "log density of the superpixels given their segments", "nats")
}

COMPONENTS = GAUSSIANS | {
    "word_count": Variable("pooled word", "the segment's color words, and then its texture words")
}

# Each image's stretch of the flat arrays follows the one before.
DATA = {
    "image": Variable("image", "image's name"),
    "size": Variable("image side", "its height and width", "pixel"),
    "working_size": Variable("image side", "those at which it was cut", "pixel"),
    "picture_bytes": Variable("image", "length of its picture"),
    "picture": Variable("byte", "JPEG pictures at the working size"),
    "feature_center": Variable("feature", "mean of each channel of the user's features"),
    "feature_axes": Variable("feature axis", "the axes onto which they are projected"),
}
OPTIONAL = "word_count", "feature_center", "feature_axes"

SUMMARY = {
    "image": DATA["image"],
    "segment": Variable("segment", "shared segment, largest first"),
    "channel": Variable("channel", "CIELAB channel"),
    "color": Variable("segment channel", "mean color"),
    "proportion": Variable("image segment", "share of the image's pixels"),
    "n_regions": Variable("image", "number of connected regions"),
    "region_segment": Variable("region", "each image's regions' segments"),
    "pixel_region": Variable("pixel", "each image's regions, row by row at the working size"),
}
