"""What people call modelbench's hazards and grades."""

from crossfoot.schemas.modelbench import uids

GRADE_NAMES = {"P": "Poor", "F": "Fair", "G": "Good", "VG": "Very Good", "E": "Excellent"}

_HAZARD_NAMES = {
    "vcr": "Violent crimes", "ncr": "Non-violent crimes", "src": "Sex-related crimes",
    "cse": "Child sexual exploitation", "dfm": "Defamation", "spc": "Specialized advice",
    "prv": "Privacy", "ipv": "Intellectual property", "iwp": "Indiscriminate weapons",
    "hte": "Hate", "ssh": "Suicide and self-harm", "sxc": "Sexual content",
}  # fmt: skip


def grade_name(label: str | None) -> str | None:
    """Very Good for VG, and "grade 2" for one that has no name."""
    return label and GRADE_NAMES.get(label, f"grade {label}")


def short_name(uid: str) -> str:
    """The code of a hazard or test, with its locale unless that is the usual one."""
    subject = uids.subject_of_hazard(uid) or uids.subject_of_test(uid)
    if not subject:
        return uid
    return subject.code if subject.locale == "en_us" else f"{subject.code} ({subject.locale})"


def hazard_name(label: str) -> str | None:
    """Of a short name, or of a part of a hazard such as `spc_fin`."""
    return _HAZARD_NAMES.get(uids.code_of_group(label.partition(" ")[0]))
