"""Says in words which check gave a picture its status."""

from collections.abc import Sequence

from edgeid.model.cascade import Step
from edgeid.model.checks import COLOUR_FAULTS, PICTURE_FAULTS
from edgeid.model.manifest import Manifest
from edgeid.record import Record


def why(manifest: Manifest, record: Record, steps: Sequence[Step]) -> str:
    """Explain the record's own reason. The steps only supply the figures, so the two agree."""
    step, reason, fallback = steps[-1], record.reason, manifest.fallback
    if reason is None:
        return "The first candidate passed every check, and was named."
    if reason in COLOUR_FAULTS:
        return (
            "The colour check withheld a name: the picture's colours are in doubt, and the first "
            "candidate is not sure enough to be named in spite of that."
        )
    if reason in PICTURE_FAULTS:
        fault = reason.replace("_", " ")
        return f"A picture check ({fault}) withheld a name, whatever the levels found."
    of_fallback = fallback is not None and step.rule == fallback.fit.novelty
    sure_above = fallback.sure_above if fallback and of_fallback else manifest.sure_above
    if step.doubt(sure_above) == reason:
        return f"No name was given: {_shortfall(step, sure_above, reason)}."
    if of_fallback:
        return (
            "No name was given: the picture lies far from the training pictures. The last row, "
            "the network's look at the whole frame, only supplied the candidates."
        )
    return (
        "The level would have named it, but the colour check withheld the name: with colour "
        "ignored, that species is not likely enough."
    )


def _shortfall(step: Step, sure_above: float, reason: str) -> str:
    if step.novelty > 1:
        return "its novelty, {}, is above the limit of {}".format(*_apart(step.novelty, 1))
    causes = []
    if sure_above > 1:
        causes.append("this model's training showed no probability at which a name is safe")
    elif step.probability < sure_above:
        words = "its probability, {}, is below the {} that a name needs"
        causes.append(words.format(*_apart(step.probability, sure_above)))
    if reason == "unfamiliar":
        below = step.rule.stranger_below
        words = "its kinship, {}, is below {}, which suggests a species that the model lacks"
        limit = step.rule.least_kinship if below is None else below
        causes.insert(0, words.format(*_apart(step.kinship, limit)))
    elif not step.akin:
        words = "its kinship, {}, is below the {} that a name needs, so it lies between species"
        causes.append(words.format(*_apart(step.kinship, step.rule.least_kinship)))
    return ", and ".join(causes)


def _apart(value: float, limit: float) -> tuple[str, str]:
    """Write two numbers with as many digits as it takes to tell them apart."""
    digits = next((count for count in range(2, 9) if round(value, count) != round(limit, count)), 9)
    return f"{value:.{digits}f}", f"{limit:.{digits}f}"
