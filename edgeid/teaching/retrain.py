"""Trains a new model on the taught pictures, and compares it with the one in use.

The model that goes into use learns from every picture. To judge it fairly, a trial model is
trained in the same way without some specimens, and meets the old model on those.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from edgeid.files.atomic import write_stored
from edgeid.imaging.decode import open_picture
from edgeid.model.features import Vectors
from edgeid.model.model import Model, open_model
from edgeid.model.probe import draw_probe
from edgeid.model.recipe import Recipe, built_in_names, load_recipe
from edgeid.plugin.registry import Registry
from edgeid.record import cost_clock
from edgeid.teaching.comparison import (
    Comparison,
    Doubt,
    Scores,
    headline,
    hold_out,
    score,
    unsure_at_most,
)
from edgeid.teaching.estimate import EMBEDDINGS
from edgeid.teaching.job import Order, RetrainingState
from edgeid.teaching.library import Library, picture_id
from edgeid.teaching.plan import plan_for
from edgeid.teaching.versions import CANDIDATE, COMPARISON
from edgeid.training.copies import read_originals
from edgeid.training.embeddings import Embeddings
from edgeid.training.evaluation_comparison import compare
from edgeid.training.evaluation_run import Outcome, run_model
from edgeid.training.grouping import FEWEST_PICTURES
from edgeid.training.network import Deep, without_network
from edgeid.training.photos import Photo
from edgeid.training.planning import choose_recipe, resolve
from edgeid.training.train import Trained, train
from edgeid.workers.start import give_back

MAY_BE_MISSING = 0.2  # of the old model's pictures


class Steps:
    """Turns the stages of several trainings into one share that only grows."""

    def __init__(self, send: Callable[[RetrainingState], None]) -> None:
        self.count = 1
        self._send, self._done = send, 0
        self._said = RetrainingState()

    def say(self, report: RetrainingState) -> None:
        if report != self._said:
            self._said = report
            self._send(report)

    def train(
        self,
        title: str,
        photos: Sequence[Photo],
        recipe: Recipe | str,
        like: Model | None,
        deep: Deep,
        cache: Embeddings,
    ) -> Trained:
        stages: dict[str, float] = {}

        def progress(stage: str, done: int, total: int) -> None:
            stages[stage] = max(stages.get(stage, 0), done / max(total, 1))
            # How many stages will come is unknown, so each takes a part of what is left.
            share = 1 - 0.7 ** sum(stages.values())
            self.say(RetrainingState(title, round((self._done + share) / self.count, 2)))

        progress("", 0, 1)
        run = partial(
            train, photos, recipe, deep=deep, cache=cache, thumbnails=True, progress=progress
        )
        old = like and like.manifest
        trained = (
            run(seed=old.seed, precision=old.target_precision, credit=old.credit) if old else run()
        )
        self._done += 1
        give_back()
        return trained


def retrain(order: Order, steps: Steps) -> None:
    folder = Path(order.folder)
    old = open_model(order.old) if order.old else None
    plan, photos, seen = plan_for(Library(Path(order.photos)), old)
    extended = old if seen else None
    recipe = order.recipe or (
        _recipe_of(extended, order.deep) if extended else choose_recipe(photos).recipe
    )
    lender = old if old and old.network else None
    deep = order.deep and (lender or order.weights or True)
    cache = Embeddings(folder / EMBEDDINGS if deep or lender else None)
    # Only originals are tested on, and their turned or resized copies are kept aside with them.
    original_of = {
        photo: photos[place] for photo, place in zip(photos, read_originals(photos), strict=True)
    }
    originals = [photo for photo in photos if original_of[photo] == photo]
    known = {original_of.get(photo, photo) for photo in seen}

    def with_copies(chosen: Sequence[Photo]) -> set[Photo]:
        wanted = set(chosen)
        return {photo for photo in photos if original_of[photo] in wanted}

    held = hold_out(originals)
    # A few pictures may have been removed since, but a copy from far fewer is another model.
    rebuilt = bool(
        old
        and not known.isdisjoint(held)
        and plan.missing_pictures <= MAY_BE_MISSING * sum(old.manifest.pictures)
        and _trainable(seen, without=with_copies(held))
    )
    rival = old
    if not rebuilt:
        unseen = hold_out(originals, avoid=known)
        if {photo.species for photo in unseen} >= {photo.species for photo in held}:
            held = unseen
        else:  # the old model cannot be tested fairly, which is no reason not to test the new one
            rival = None
    steps.count = 1 + bool(held) + rebuilt

    new = steps.train("Learning from every picture", photos, recipe, extended, deep, cache)
    unusable = {photo for photo, _ in new.report.skipped}
    left_out = unusable | with_copies(held)
    rest = _trainable(photos, without=left_out)
    taught = {photo.species for photo in rest}
    held = [photo for photo in held if photo not in unusable and photo.species in taught]
    trial = new.model
    if held:
        title = "Testing on specimens kept aside"
        trial = steps.train(title, rest, recipe, extended, deep, cache).model
    if held and old and rebuilt:
        title, own = "Testing the present model in the same way", _trainable(seen, without=left_out)
        rival = steps.train(title, own, _recipe_of(old), old, lender or False, cache).model
    old_scores, before = _tested(rival, held, cache) if rival else (None, [])
    new_scores, after = _tested(trial, held, cache)
    difference = compare(before, after) if rival else None
    specimens = len({outcome.specimen for outcome in after})
    comparison = Comparison(
        old_sha256=old.sha256 if old else None,
        new_sha256=new.model.sha256,
        old=old_scores,
        new=new_scores,
        old_rebuilt=rebuilt,
        species=list(new.model.species),
        forgotten=plan.forgotten,
        pictures=sum(new.model.manifest.pictures),
        recipe=new.model.manifest.recipe_name,
        enough=new.report.supported,
        findings=_doubts(new),
        fingerprint=plan.fingerprint,
        difference=difference,
        outcome=headline(difference) if difference else None,
        specimens=specimens,
        unsure_at_most=unsure_at_most(new_scores.total, specimens),
    )
    cache.forget_unused()
    (folder / COMPARISON).unlink(missing_ok=True)
    new.save(folder / CANDIDATE)
    write_stored(folder / COMPARISON, comparison)


def _tested(model: Model, held: Sequence[Photo], cache: Embeddings) -> tuple[Scores, list[Outcome]]:
    """Score a model. Its network has seen these pictures, so its time is added and not spent."""
    if not model.network:
        outcomes = run_model(model, held)
        return score(outcomes), outcomes
    started = cost_clock()
    Vectors(model.framing.subjects(open_picture(draw_probe()))[0]).of(model.network, 1)
    network_ms = 1000 * (cost_clock() - started)
    remembering = Model(model.data, model.path, cache.registry(Registry()))
    before = cache.recalled
    outcomes = run_model(remembering, held)
    scores = score(outcomes)
    scores.total.ms += round((cache.recalled - before) * network_ms, 3)
    return scores, outcomes


def _recipe_of(model: Model, gets_network: bool = False) -> Recipe | str:
    """Return the model's recipe, less DINOv2's level or the one that DINOv2 will replace.

    A built-in one goes by name, so that its searches run again.
    The name alone proves nothing, since a person may have edited a copy called `leaf.toml`.
    """
    name, recipe = model.manifest.recipe_name, model.manifest.recipe
    if model.network or gets_network:
        recipe = without_network(recipe)
    if name in built_in_names():
        built_in = resolve(load_recipe(name), Registry())
        if any(_was_trained_as(built_in.at_scale(scale), recipe) for scale in built_in.scales):
            return name
    return recipe


def _was_trained_as(planned: Recipe, trained: Recipe) -> bool:
    """Say whether the two differ only in that training chose among each head's classifiers."""

    def bare(recipe: Recipe) -> Recipe:
        return recipe.with_heads(lambda head: replace(head, classifiers=()))

    return bare(planned) == bare(trained) and all(
        chosen.classifiers[0] in rivals.classifiers
        for rivals, chosen in zip(planned.heads(), trained.heads(), strict=True)
    )


def _trainable(photos: list[Photo], without: set[Photo]) -> list[Photo]:
    photos = [photo for photo in photos if photo not in without]
    counts = Counter(photo.species for photo in photos)
    enough = {species for species, count in counts.items() if count >= FEWEST_PICTURES}
    return [photo for photo in photos if photo.species in enough] if len(enough) >= 2 else []


def _doubts(new: Trained) -> list[Doubt]:
    skipped = [(photo, f"Left out. {cause}", True) for photo, cause in new.report.skipped]
    skipped += [
        (photo, f"Left out. Only some species have such pictures, which are {way.how}.", True)
        for way in new.report.ways
        if way.left_out
        for photo in way.photos
    ]
    doubted = [(photo, f"It looks like {like}.", False) for photo, like, _ in new.report.suspects]
    return [
        Doubt(picture_id(photo.path), photo.species, text.encode(errors="replace").decode(), out)
        for photo, text, out in skipped + doubted
    ]
