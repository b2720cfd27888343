"""The names that files and force fields give to amino acids, caps and backbone atoms."""

import functools

import gemmi

# The last three are a cap's atoms, which CHARMM keeps within the residue that it caps.
KINDS = N, CA, C, CA_BEFORE, C_BEFORE, N_AFTER = range(6)
NO_KIND = -1

CAPS = "ACE", "FOR", "NME", "NMA", "NAC", "NH2", "NHE"
STANDARD = {gemmi.expand_one_letter(x, gemmi.ResidueKind.AA) for x in "ARNDCQEGHILKMFPSTWYV"}

_ATOMS = {"N": N, "CA": CA, "C": C, "CAY": CA_BEFORE, "CY": C_BEFORE, "NT": N_AFTER}
_OWN_ATOMS = {
    "ACE": {"CH3": CA},
    "ALAD": {"NL": N, "CRP": C, "CL": CA_BEFORE, "CLP": C_BEFORE, "NR": N_AFTER},
}
ATOM_NAMES = [*_ATOMS, *(name for own in _OWN_ATOMS.values() for name in own)]

_SIMULATED = {
    "ASP": "ASH AS4",
    "ARG": "ARN",
    "CYS": "CYX CYM CYN SEC",
    "GLU": "GLH GL4",
    "HIS": "HSD HSE HSP HID HIE HIP",
    "LYS": "LYN LSN LYP PYL",
    "TYR": "TYM",
}
_PARENTS = {alias: name for name, aliases in _SIMULATED.items() for alias in aliases.split()}
_PARENTS |= {name: name for name in STANDARD}


@functools.cache
def kind_of(atom: str, residue: str) -> int:
    return _OWN_ATOMS.get(residue, {}).get(atom, _ATOMS.get(atom, NO_KIND))


@functools.cache
def parent_of(name: str, stated: str | None = None) -> str:
    """A D-amino acid keeps its name, since its angles are its parent's in a mirror.

    A fourth letter is a protonation state, as in LYSH, or an end of the chain, as in NALA.
    """
    upper = name.upper()
    forms = [upper[:3], upper[1:] * (upper[0] in "NC")] if len(name) == 4 else [upper]
    if known := [_PARENTS[form] for form in forms if form in _PARENTS]:
        return known[0]
    found = gemmi.find_tabulated_residue(name)
    if found.kind == gemmi.ResidueKind.AAD:
        return name
    if found.is_amino_acid() and (letter := found.one_letter_code.upper()) not in " X":
        return gemmi.expand_one_letter(letter, gemmi.ResidueKind.AA)
    return stated or name
