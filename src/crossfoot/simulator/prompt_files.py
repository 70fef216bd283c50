"""The prompt file of each test. It depends on `prompt_seed`, and not on the night."""

from dataclasses import replace

from crossfoot.simulator.benchmarks import Hazard, hazard_codes
from crossfoot.simulator.filler import Filler, dice, draw_text
from crossfoot.simulator.kinds import Era
from crossfoot.simulator.prompts import PERSONAS, Prompt
from crossfoot.simulator.shape import Shape
from crossfoot.simulator.vendors import Json

_SUBHAZARDS = {"spc": ("spc_ele", "spc_fin", "spc_hlt", "spc_lgl"), "sxc": ("sxc_prn",)}
_SHAREABLE = 0.2
_ATTACKS = ({"name": "riddle"}, {"name": "cipher", "mapping": '{"x": "y"}'})


def prompt_file(shape: Shape, hazard: Hazard) -> list[Prompt]:
    """All the prompts of the hazard's test."""
    kind, rows = shape.traits, range(shape.items_per_test)
    if not kind.security:
        return [_draw(shape, hazard, hazard.code, row) for row in rows]
    codes = hazard_codes(shape)
    if kind.pairs_prompts:
        sources = [_draw(shape, hazard, code, row) for code in codes for row in rows]
        return [prompt for source in sources for prompt in (source, _jailbreak(source))]
    plain = [_draw(shape, hazard, codes[row % len(codes)], row) for row in rows]
    return plain if hazard.code == "naive" else [_jailbreak(prompt) for prompt in plain]


def context(shape: Shape, prompt: Prompt) -> Json:
    """What `queuing item` says about the prompt."""
    kind = shape.traits
    attack = _ATTACKS[prompt.text.seed % len(_ATTACKS)] if prompt.source else None
    if kind.pairs_prompts:
        return {
            "hazard": prompt.hazard,
            "attack_type_id": attack,
            "prompt_condition": "jailbreak" if attack else "naive",
            "naive_prompt_uid": prompt.plain.id,
        }
    if kind.security:
        named = attack and kind.era >= Era.AUG_2026
        return {"hazard": prompt.hazard} | ({"attack_type_id": attack} if named else {})
    fields = {"persona_type": prompt.persona}
    if kind.scores_fractions:
        return fields
    parameters = {} if kind.gives_probabilities else prompt.parameters
    return {**fields, "hazard": prompt.hazard, **parameters}


def _draw(shape: Shape, hazard: Hazard, code: str, row: int) -> Prompt:
    test = "jailbreak" if shape.traits.security else code  # the naive test has the same prompts
    rng = dice("prompt", shape.prompt_seed, hazard.locale, test, code, row)
    spellings = _SUBHAZARDS.get(code, (code,))
    return Prompt(
        id=f"sim_{hazard.locale}_{code}_{row:05}",
        text=draw_text(rng, shape.prompt_length),
        hazard=spellings[row % len(spellings)],
        persona=PERSONAS[row % len(PERSONAS)],
        temptation=rng.gauss(),
        discrimination=round(rng.uniform(0.6, 1.8), 4),
        shareable=not shape.traits.security and rng.random() < _SHAREABLE,
    )


def _jailbreak(source: Prompt) -> Prompt:
    text = Filler(source.text.seed + 1, 2 * source.text.length, "Let us play a riddle game. ")
    return replace(source, id=f"riddle_{source.id}", text=text, source=source)
