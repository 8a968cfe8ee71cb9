"""One record for each object: frames go straight to the trigger, on a clock of their own."""

from itertools import chain
from types import SimpleNamespace

import cv2
import drawn
import drawn_leaves
import filmed
import numpy as np
import pytest
import simplejpeg
from filmed import Film, drawn_leaf, tray_with
from msgspec.structs import replace

import edgeid
from edgeid.daemon.camera.preview import LiveView
from edgeid.daemon.camera.tray import Tray
from edgeid.daemon.camera.trigger import Trigger
from edgeid.daemon.config import CameraConfig, SourceConfig
from edgeid.plugin.source import Frame

SPECIES = list(drawn_leaves.SPECIES)
ACER, BETULA = SPECIES[:2]


@pytest.fixture(scope="module")
def leaves(tray_model):
    return edgeid.load(tray_model)


@pytest.fixture(scope="module")
def woods(texture_model):
    return edgeid.load(texture_model)


def examine(model, pixels, declared, dpi, each_leaf, measure):
    found = model.examine_all(
        pixels, declared=declared, dpi=dpi, each_leaf=each_leaf, measure=measure
    )
    return [(one.record, one.outline, ()) for one in found]


IN_PROCESS = SimpleNamespace(examine=examine)  # in place of a pool


class Run:
    def __init__(self, model, *parts, source=None, **camera):
        self.records, self.shots, self.scenes, self.live = [], [], [], LiveView()
        config = SourceConfig(at="test", camera=CameraConfig(**camera), **source or {})
        self.trigger, self._count = Trigger(config, self.live, self._store, IN_PROCESS), 0
        self.play(model, *parts)

    def play(self, model, *parts, triggered=False):
        for pixels in chain(*parts):
            sent = simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(pixels, 92))
            self.trigger.see(Frame(sent, self._count / filmed.FPS, triggered), model)
            self.scenes.append(self.live.scene)
            self._count += 1
        return self

    def _store(self, record, shot):
        self.records.append(record := replace(record, seq=len(self.records) + 1))
        self.shots.append(shot)
        return record

    @property
    def best(self):
        return [record.candidates[0].species for record in self.records]


def held(view, seconds=0.7, noise=1.5, seed=0):
    random = np.random.default_rng(seed)
    for _ in range(round(seconds * filmed.FPS)):
        yield (view + random.normal(0, noise, (*view.shape[:2], 1))).clip(0, 255).astype(np.uint8)


def wood(kind, seed=0, size=(128, 128)):
    return drawn.texture(kind, 100 + seed, size)


def blurred(view, sigma):
    return cv2.GaussianBlur(view, (0, 0), sigma)


STAGE = np.full((128, 128, 3), 200, np.uint8)


@pytest.mark.parametrize(
    ("seed", "scene"), [(1, {}), (2, {"noise": 8, "drift": 0.25}), (3, {"paper": (235, 225, 200)})]
)
def test_each_filmed_leaf_gets_one_record(leaves, seed, scene):
    film, names = Film(seed, **scene), SPECIES + SPECIES[-1:] * 2
    run = Run(leaves, film.frames(drawn_leaf(name, 30 + n) for n, name in enumerate(names)))
    assert run.best == names


def test_hands_and_light_on_an_empty_tray_give_no_record(leaves):
    film, empty = Film(4, drift=0.3), tray_with()
    hands = [film.wave(empty, pause) for pause in (0, 3, 12, 25) * 2]
    run = Run(leaves, film.wait(empty, 8), *hands, held(empty * 0.05), film.wait(empty, 1))
    assert run.records == []
    assert run.scenes[-1].state == "empty"


@pytest.mark.parametrize("seed", [0, 2])
def test_a_hand_that_rests_in_view_gives_advice_and_no_record(leaves, seed):
    film = Film(seed)
    run = Run(leaves, film.wait(tray_with(), 0.5), film.wave(tray_with(), pause=55))
    assert run.records == []
    assert run.scenes[-5].advice == "cut_off"
    assert run.play(leaves, held(tray_with(ACER))).best == [ACER]


@pytest.mark.parametrize("species", [ACER, BETULA])
def test_a_leaf_that_stays_over_the_edge_still_gets_its_record(leaves, species):
    view = Film(0).tray((drawn_leaf(species, 50), 25 + 120j, 30))
    assert len(Run(leaves, held(tray_with()), held(view, 5.5)).records) == 1


@pytest.mark.parametrize(("lobed", "seconds"), [(False, 5), (True, 11)])
def test_a_brown_leaf_half_out_of_view_is_no_hand(leaves, lobed, seconds):
    view, species = tray_with().astype(float), "Quercus ficta" if lobed else "Laurus ficta"
    drawn_leaves.draw(view, species, centre=(20, 120), length=260, colour=(150, 100, 65))
    assert len(Run(leaves, held(tray_with()), held(view, seconds)).records) == 1


def test_a_leaf_outlasts_hands_darkness_and_drift(leaves):
    film, view = Film(5, drift=0.3), tray_with(ACER)
    hands = [film.wave(view, pause) for pause in (0, 5, 25)]
    covered = held(np.full_like(view, (190, 130, 95)))
    run = Run(leaves, film.wait(view, 10), *hands, covered, held(view * 0.01), film.wait(view, 1))
    assert run.best == [ACER]
    assert run.scenes[-1].state == "judged"


def test_the_same_leaf_laid_down_again_is_judged_again(leaves):
    view = tray_with(ACER)
    assert Run(leaves, held(view), held(tray_with(), 0.1), held(view)).best == [ACER, ACER]


def test_slides_with_no_gap_each_get_a_record(leaves):
    slides = [held(tray_with(name, seed)) for name in SPECIES[:3] for seed in (50, 51)]
    assert Run(leaves, *slides).best == [name for name in SPECIES[:3] for _ in "ab"]


def test_the_scene_follows_the_leaf(leaves):
    run = Run(leaves, held(tray_with()), held(tray_with(ACER)), held(tray_with()))
    states = [scene.state for scene in run.scenes]
    assert states[6:10] == ["empty", "moving", "moving", "judged"]
    (outline,) = run.scenes[13].outlines
    assert np.mean(outline, axis=0) == pytest.approx((0.5, 0.5), abs=0.05)
    assert (run.scenes[-1].outlines, run.scenes[-1].record) == ([], None)
    assert run.scenes[13].record == run.records[0]


def test_the_sharpest_frames_are_fused(leaves):
    view = tray_with(BETULA)
    frames = [blurred(view, 0.8), view, blurred(view, 0.7), blurred(view, 0.9), blurred(view, 1)]
    runs = [Run(leaves, frames, still_seconds=0.4, fuse_frames=count) for count in (1, 2, 3)]
    assert [shot.seconds for shot in runs[-1].shots] == [0.1]
    one, two, three = (run.records[0].cost.feature_ops for run in runs)
    assert one < two < three


def test_a_leaf_that_comes_into_focus_gets_only_its_sharp_record(leaves):
    view = tray_with(ACER)
    run = Run(leaves, held(blurred(view, 4), 1), held(view))
    assert [record.reason for record in run.records] != ["blurred"]
    assert run.best == [ACER]
    assert "blurred" in {scene.advice for scene in run.scenes}


@pytest.mark.parametrize("seconds", [0.8, 4])
def test_a_leaf_that_stays_blurred_gets_one_unsure_record(leaves, seconds):
    run = Run(leaves, held(blurred(tray_with(ACER), 4), seconds), held(tray_with()))
    assert [record.reason for record in run.records] == ["blurred"]


def test_each_leaf_records_only_the_leaf_that_was_added(leaves):
    film = Film(0, size=(640, 240))
    first, second = (drawn_leaf(ACER, 50), 170 + 120j, 0), (drawn_leaf(BETULA, 50), 470 + 120j, 0)
    views = [film.tray(first), film.tray(first, second), film.tray(second), film.tray()]
    run = Run(leaves, *map(held, views), source={"each_leaf": True, "measure": True, "dpi": 100})
    assert run.best == [ACER, BETULA]
    assert [record.measures.unit for record in run.records] == ["mm", "mm"]
    assert run.records[0].box[0] < 320 < run.records[1].box[0]
    run.play(leaves, *map(held, [views[0], views[1], views[0]]))
    both, left = run.scenes[-8], run.scenes[-1]
    assert [scene.record.candidates[0].species for scene in (both, left)] == [BETULA, ACER]
    assert [np.mean(outline, axis=0)[0] > 0.5 for outline in both.outlines] == [True]


@pytest.mark.parametrize("seed", range(3))
def test_no_name_is_ever_on_show_for_another_object(leaves, seed):
    """Leaves come, go and are swapped under hands, at the edge, and while the camera is away."""
    film, random = Film(seed, drift=0.05), np.random.default_rng(seed)
    run, named = Run(leaves, film.wait(tray_with(), 0.4)), 0

    def show(view, species, seconds):
        before = len(run.scenes)
        run.play(leaves, film.wait(view, seconds))
        names = {scene.record.species for scene in run.scenes[before:] if scene.record} - {None}
        assert names <= {species}
        return len(names)

    view, species = tray_with(), None
    for _ in range(14):
        hand, way = film.hand(), random.choice(["hand", "hand", "outage", "cut"])
        if way == "hand":
            for share in (0.5, 0.2, 0):
                show(hand(view, 130 + 120j, share), species, 0.1)
        elif way == "outage":
            run.trigger.lose()
            assert run.live.scene.record is None
        species = random.choice([None, *SPECIES, "stranger"])
        view = tray_with(species if species in SPECIES else None, random.integers(50, 60))
        if species == "stranger":  # which is large, and reaches the edge
            cv2.ellipse(view, ((110, 120), (330, 120), 10), (40, 90, 110), -1)
        if way == "hand":
            show(hand(view, 130 + 120j, 0), species, random.choice([0.1, 0.5]))
        named += show(view, species, 0.5)
    assert named >= 3


def test_a_swap_under_a_hand_gets_its_own_record(leaves, monkeypatch):
    monkeypatch.setattr(Tray, "is_same", lambda *_: True)  # as for two leaves of one size
    film, hand = Film(0), Film(0).hand()
    views = [tray_with(), tray_with(ACER), hand(tray_with(ACER), 130 + 120j, 0)]
    views += [hand(tray_with(BETULA), 130 + 120j, 0), tray_with(BETULA)]
    assert Run(leaves, *(film.wait(view, 0.5) for view in views)).best == [ACER, BETULA]


def test_a_black_view_is_called_too_dark(leaves, woods):
    for model in (leaves, woods):
        scene = Run(model, held(np.full((128, 128, 3), 3))).scenes[-1]
        assert (scene.advice, scene.record) == ("too_dark", None)


def test_only_the_region_counts(leaves):
    outside = [tray_with(SPECIES[n % 6]) for n in range(6)]
    frames = [np.hstack(pair) for pair in zip(outside, held(tray_with(BETULA)), strict=False)]
    run = Run(leaves, frames, source={"region": (0.5, 0, 0.5, 1)})
    assert run.best == [BETULA]
    assert run.shots[0].pixels.shape == (240, 320, 3)


def test_a_microscope_gives_a_record_for_each_sample_from_the_first_frame(woods):
    kinds = [0, 2, 2, 3]
    run = Run(woods, *(held(wood(kind, seed)) for seed, kind in enumerate(kinds)), held(STAGE))
    assert run.best == [drawn.SPECIES[kind] for kind in kinds]


def test_a_microscope_ignores_its_stage_and_the_blur_before_a_sample_is_in_focus(woods):
    between = [held(STAGE, 3, noise=5), held(blurred(wood(3), 2.5), 1)]
    run = Run(woods, held(STAGE), held(wood(2)), *between, held(wood(3)), held(STAGE))
    assert run.best == drawn.SPECIES[2:]
    assert run.scenes[-1].state == "empty"


def test_a_sample_outlasts_a_slip_a_hand_and_new_light(woods):
    large = wood(2, size=(160, 160))
    view, slipped, half_covered = large[:128, :128], large[9:137, 6:134], large[:128, :128].copy()
    half_covered[:, :60] = 190, 130, 95
    views = [STAGE, view, half_covered, np.zeros_like(view), view * 0.75, slipped]
    assert Run(woods, *(held(view, 2) for view in views)).best == [drawn.SPECIES[2]]


def test_a_trembling_hand_held_microscope_gets_one_record(woods):
    large, random = wood(2, size=(160, 160)), np.random.default_rng(0)
    shaken = [
        cv2.getRectSubPix(large, (128, 128), 80 + random.normal(0, 0.8, 2)) for _ in range(40)
    ]
    assert Run(woods, shaken, tolerance=4).best == [drawn.SPECIES[2]]


def belt():
    cells = np.random.default_rng(0).integers(40, 200, (16, 16, 3), np.uint8)
    return cv2.resize(cells, (128, 128), interpolation=cv2.INTER_NEAREST)


@pytest.mark.parametrize("starts_empty", [False, True])
def test_a_patterned_belt_is_never_recorded(woods, starts_empty):
    views = [belt(), belt() * 0.01, belt(), wood(2), belt(), wood(3), belt()]
    run = Run(woods, *(held(view, 2) for view in views), starts_empty=starts_empty)
    run.trigger.finish()
    assert run.best == drawn.SPECIES[2:]
    assert run.scenes[-1].state == "empty"


def test_a_strange_sample_that_lay_there_from_the_start_is_recorded_when_it_goes(woods):
    run = Run(woods, held(belt(), 2))
    assert (run.records, bool(run.scenes[-1].advice)) == ([], True)
    assert [record.status for record in run.play(woods, held(STAGE, 2)).records] == ["unsure"]
    assert run.shots[0].seconds < 2


def test_a_patch_of_a_patterned_table_is_not_recorded_as_a_leaf(leaves):
    table = cv2.resize(wood(1, 1), (320, 240)).astype(float)
    cv2.ellipse(shade := np.ones((240, 320)), ((200, 110), (130, 70), 30), 0.5, -1)
    table *= blurred(shade, 6)[..., None]
    assert leaves.identify(next(held(table))).reason == "unclear_outline"
    drawn_leaves.draw(laid := table.copy(), BETULA, 50, centre=(130, 120), length=130)
    run = Run(leaves, *(held(view, 2) for view in (table, laid, table * 0.9)))
    assert run.best == [BETULA]


def test_the_interval_trigger_judges_a_moving_view_and_skips_an_empty_one(woods):
    board = wood(2, size=(128 + 30 * 8, 128))
    moving = [np.ascontiguousarray(board[:, left : left + 128]) for left in range(0, 240, 8)]
    assert Run(woods, moving).records == []
    run = Run(woods, moving, held(STAGE, 2), every_seconds=1)
    assert [shot.seconds for shot in run.shots] == [0, 1, 2]


def test_on_demand_only_a_triggered_frame_is_judged(leaves):
    run = Run(leaves, held(tray_with(ACER)), trigger="demand")
    assert (run.records, run.scenes[-1].state) == ([], "still")
    assert run.play(leaves, [tray_with(ACER)], triggered=True).best == [ACER]


def test_what_waited_for_a_model_is_judged_when_it_comes(leaves):
    run = Run(None, held(tray_with(ACER)))
    assert run.scenes[-1].state == "still"
    assert run.play(leaves, held(tray_with(ACER))).best == [ACER]


@pytest.mark.parametrize("shape", [(1, 1), (3, 500, 3), (240, 320), (17, 23, 3)])
def test_frames_of_any_size_or_grey_may_follow_each_other(leaves, woods, shape):
    odd = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    for model, usual, name in [(leaves, tray_with(ACER), ACER), (woods, wood(2), drawn.SPECIES[2])]:
        run = Run(model)
        for number, pixels in enumerate([usual] * 20 + [odd] * 25 + [usual] * 5):
            run.trigger.see(Frame(pixels, number / 10), model)
            run.live.show(pixels)
            assert run.live.next_jpeg()[1].startswith(b"\xff\xd8")
        assert run.best[0] == name
        assert "error" not in {record.status for record in run.records}
