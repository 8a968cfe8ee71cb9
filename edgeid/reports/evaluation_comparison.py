"""A comparison of two models in words and tables, for the terminal and the page alike."""

from edgeid.reports import evaluation_sections
from edgeid.reports.page import Section, Table, page, percent
from edgeid.training.evaluation_comparison import Change, Difference, TwoEvaluations


def warnings(found: TwoEvaluations) -> list[str]:
    """Return each model's warnings. One that is true of both is given once."""
    old, new = map(evaluation_sections.warnings, (found.old, found.new))
    sides = [(found.old, old), (found.new, new)]
    own = [(side.model, text) for side, texts in sides for text in texts]
    both = [text for text in old if text in new]
    return both + [f"{model}: {text}" for model, text in own if text not in both]


def in_words(found: TwoEvaluations) -> list[Section]:
    """Return the species that changed, and then the headline."""
    return [_species(found.difference), _headline(found)]


def comparison_page(found: TwoEvaluations, of: str) -> str:
    notices = Section("Warnings", warnings(found))
    return page(
        f"{found.new.model} against {found.old.model}",
        f"{found.new.pictures} pictures from {of}",
        [section for section in [notices, *in_words(found)[::-1]] if section.blocks],
    )


def _headline(found: TwoEvaluations) -> Section:
    difference = found.difference
    changes = [  # each with whether more is better
        ("Top-1", difference.top1, True),
        ("Named rightly", difference.named_rightly, True),
        ("Named wrongly", difference.named_wrongly, False),
        ("Unknown species named", difference.unknown_named, False),
    ]
    rows = [_row(*change) for change in changes if change[1].pictures]
    columns = ["", ">Old", ">New", ">Pictures", ">Points", ">95% interval", "New is"]
    words = [
        f"{side} is {own.model}, at {own.cost.ms:.2f} ms a picture."
        for side, own in (("Old", found.old), ("New", found.new))
    ]
    if shared := difference.top1.pictures:
        words.append(f"They are compared on the {shared} pictures of species that both know.")
    else:
        words.append("No readable picture is of a species that both know.")
    for side, only in (("old", difference.only_old), ("new", difference.only_new)):
        words += [f"Only the {side} model knows {', '.join(only)}."] if only else []
    return Section("The paired difference", [*([Table(columns, rows)] if rows else []), *words])


def _row(label: str, change: Change, more_is_better: bool) -> list[str]:
    shares = (percent(count / change.pictures) for count in (change.old, change.new))
    gain = change.difference, change.low, change.high
    points, low, high = (f"{100 * end:+.1f}" for end in gain)
    trend = "better" if (change.difference > 0) == more_is_better else "worse"
    moved = f"+{change.gained} -{change.lost}"
    return [label, *shares, moved, points, f"{low} to {high}", trend if change.clear else "unclear"]


def _species(difference: Difference) -> Section:
    def cell(change: Change) -> str:
        return f"{change.old} to {change.new}" if change.difference else str(change.new)

    rows = []
    for one in difference.species:
        changes = one.top1, one.named_rightly, one.named_wrongly
        rows.append([one.species, one.top1.pictures, *map(cell, changes)])
    columns = ["Species", ">Pictures", ">Top-1", ">Named rightly", ">Named wrongly"]
    return Section("Species that changed", [Table(columns, rows) if rows else "None did."])
