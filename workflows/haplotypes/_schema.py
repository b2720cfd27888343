"""Every variable that a haplotypes result stores."""

from franchise.pipeline.results import Variable, by_draw

TRACES = {
    "lp": Variable("", "log likelihood of the genotypes, summed over windows", "nats"),
    "alpha": Variable("", "concentration of populations around the shared weights"),
    "gamma": Variable("", "concentration of the shared weights"),
    "jumps": Variable("", "jumps of a chromosome in a window"),
    "misreading": Variable("", "chance that an allele is misread"),
    "n_founders": Variable("window", "number of founders that some chromosome copies"),
}

# Windows, and their blocks, lie one after another, so markers of an overlap are here twice.
FOUNDERS = {
    "allele": Variable("window_marker slot", "whether a founder has the ALT allele"),
    "jump": Variable("block", "chance of a jump on entering a block"),
    "mismatch": Variable("window slot", "chance of reading the allele that a founder lacks"),
    "weights": Variable("window population slot", "where a jump lands"),
}

COMPONENTS = by_draw(FOUNDERS) | {
    "block_size": Variable("block", "markers in a block"),
    "copy_jump": Variable("marker", "expected changes of the haplotype that is copied"),
    "copy_mismatch": Variable("marker", "chance of a mismatch with the haplotype that is copied"),
}

_LABELS = {
    "sample": Variable("sample", "sample"),
    "population": Variable("population", "population"),
}

DATA = _LABELS | {
    "chrom": Variable("marker", "chromosome"),
    "position": Variable("marker", "position on the chromosome", "base"),
    "ref": Variable("marker", "REF allele"),
    "alt": Variable("marker", "ALT allele"),
    "record": Variable("marker", "number of the marker's record in vcf, from 0"),
    "centimorgans": Variable("marker", "place on the genetic map", "cM"),
    "sample_population": Variable("sample", "the sample's population"),
    "population_size": Variable("population", "number of samples"),
    "reference_haplotype": Variable("reference marker copy", "alleles of the panel", axis=1),
    "reference_population": Variable("reference", "number of a panel sample's population"),
    "window_start": Variable("window", "number of the window's first marker"),
    "window_stop": Variable("window", "number of the first marker past the window"),
    "marker_window": Variable("marker", "the window whose founders describe the marker"),
    "vcf": Variable("byte", "the input's records, as a gzipped VCF"),
}

PHASE = {
    "haplotype": Variable(
        "sample marker copy", "0 for REF, 1 for ALT, -2 for none if haploid", axis=1
    ),
    "confidence": Variable("sample marker", "chance that a heterozygote's phase is right", axis=1),
}

_BY_POPULATION = "window founder population"
SUMMARY = {
    **_LABELS,
    **PHASE,
    "window": Variable("window", "window of markers"),
    "founder": Variable("founder", "founder within its window, commonest first"),
    "founder_allele": Variable("founder marker", "chance that the founder has the ALT allele"),
    "mosaic": Variable(
        "sample marker copy", "the founder that a chromosome copies, or -2 for none", axis=1
    ),
    "mutation": Variable("window founder", "chance that a copy differs at a marker"),
    "frequency": Variable(_BY_POPULATION, "the founder's frequency in the population"),
    "frequency_low": Variable(_BY_POPULATION, "lower end of its 95% credible interval"),
    "frequency_high": Variable(_BY_POPULATION, "upper end of its 95% credible interval"),
    "present": Variable(_BY_POPULATION, "chance that a sample of the population copies it"),
    "shared": Variable("window founder", "chance that two or more populations copy it"),
    "support": Variable("window founder", "share of the other chains that have the same founder"),
    "donor": Variable("donor", "population that is copied"),
    "copy_weight": Variable("population donor", "weight of each donor haplotype; 1 is the mean"),
    "imputed_chrom": Variable("imputed", "chromosome of a marker that only the panel has"),
    "imputed_position": Variable("imputed", "its position", "base"),
    "imputed_id": Variable("imputed", "its ID"),
    "imputed_ref": Variable("imputed", "its REF allele"),
    "imputed_alt": Variable("imputed", "its ALT allele"),
    "imputed_quality": Variable("imputed", "expected squared correlation of dosage and truth"),
    "imputed_percent": Variable(
        "sample imputed copy", "chance of ALT, or -2 for none", "%", axis=1
    ),
}

# Format 1 has none of these, and only a fit that imputes has those of imputation.
OPTIONAL = "support", "donor", "copy_weight", "reference_population", "imputed_"
