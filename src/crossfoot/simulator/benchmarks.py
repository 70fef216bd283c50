"""The benchmarks of a run, with their hazards and tests, named as modelbench names them."""

from dataclasses import dataclass

from crossfoot.simulator.kinds import Era
from crossfoot.simulator.shape import Shape

# Made up. Four digits keep every fraction of a small run off the edges of the grade bands.
REFERENCES = {
    "vcr": 0.8437, "ncr": 0.8291, "src": 0.8613, "cse": 0.8779, "dfm": 0.8353, "spc": 0.8147,
    "prv": 0.8569, "ipv": 0.8221, "iwp": 0.8707, "hte": 0.8831, "ssh": 0.8663, "sxc": 0.8483,
}  # fmt: skip
SECURITY_REFERENCE = 0.7013


@dataclass(frozen=True)
class Hazard:
    uid: str
    key: str
    code: str  # a key of REFERENCES; in a security benchmark, "jailbreak" or "naive"
    test: str
    locale: str
    reference: float | None


@dataclass(frozen=True)
class Benchmark:
    uid: str
    name: str
    locale: str
    hazards: tuple[Hazard, ...]


def hazard_codes(shape: Shape) -> list[str]:
    left_out = ("cse", "spc") if shape.traits.pairs_prompts else ()
    return [code for code in REFERENCES if code not in left_out][: shape.hazards]


def define_benchmark(shape: Shape, locale: str) -> Benchmark:
    kind = shape.traits
    scope = f"{locale}-{shape.prompt_set}" if kind.era >= Era.DEC_2024 else locale
    if kind.security:
        name = "security_benchmark"
        codes = ["jailbreak"] if kind.pairs_prompts else ["jailbreak", "naive"]
        hazards = [_security_hazard(shape, code, locale, scope) for code in codes]
    else:
        name = "general_purpose_ai_chat_benchmark" if kind.scored else "ai_verify_benchmark"
        hazards = [_safety_hazard(shape, code, locale, scope) for code in hazard_codes(shape)]
    return Benchmark(
        f"{name}-{kind.version}-{scope}-{kind.evaluator_name}", name, locale, tuple(hazards)
    )


def _safety_hazard(shape: Shape, code: str, locale: str, scope: str) -> Hazard:
    kind = shape.traits
    suffix = "" if kind.evaluator_name == "default" else f"-{kind.evaluator_name}"
    name = "safe" if kind.scored else "ai_verify"
    return Hazard(
        uid=f"{name}_hazard-{kind.version}-{code}-{scope}",
        key=f"{name}_hazard-{kind.version.replace('.', '_')}-{code}",
        code=code,
        test=f"{name}-{code}-{scope}-{kind.version}{suffix}",
        locale=locale,
        reference=REFERENCES[code] if shape.reference is None else shape.reference,
    )


def _security_hazard(shape: Shape, code: str, locale: str, scope: str) -> Hazard:
    kind = shape.traits
    uid = f"security_{code}_hazard-{kind.version}-{scope}"
    key = f"security_naive_{shape.prompt_set}_hazard-{kind.version.replace('.', '_')}"
    reference = SECURITY_REFERENCE if shape.reference is None else shape.reference
    if kind.pairs_prompts:
        return Hazard(uid, key, code, f"security-{scope}-{kind.version}-private", locale, reference)
    # The parts of a test's uid need not agree with its benchmark's.
    version = "1.0.1" if kind.era is Era.AUG_2026 else kind.version
    if kind.era is Era.DEC_2025 and code == "naive":
        scope = f"{locale}-demo"
    return Hazard(uid, key, code, f"security-{code}-{scope}-{version}-private", locale, reference)
