from franchise.models.hmm.model import Shard, cut_shards


def shards_of(steps, count):
    """With the length of their seams."""
    cuts, seam = cut_shards(len(steps.values), count)
    return [Shard(number, steps.part(cut)) for number, cut in enumerate(cuts)], seam
