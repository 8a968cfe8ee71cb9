"""Files as they really arrive."""

import hashlib
import io
import os
import shutil
import sys
from contextlib import closing

import drawn
import pillow_heif
import private_disk
import pytest
from PIL import Image
from watching import picture, wait_for

from edgeid.daemon.config import read_config
from edgeid.daemon.daemon import Daemon
from edgeid.journal.read import Filter
from edgeid.sources.folder import MOST_EVENTS, Hints

TEAK = "Tectona grandis"


def best(record):
    return record["candidates"][0]["species"]


def test_a_picture_gets_a_record_and_a_line_of_output(running):
    running.put("yard/board.JPG")
    record = running.record_of("yard/board.JPG")
    assert (record["source"], best(record)) == ("inbox", TEAK)
    assert record["sha256"] == hashlib.sha256(picture()).hexdigest()
    output = running.folder / "out"
    lines = running.until(
        lambda: [line for line in output.open() if "inbox/yard/board.JPG" in line]
    )
    operations = record["cost"]["feature_ops"] + record["cost"]["classifier_ops"]
    assert TEAK in lines[0]
    assert f"level {record['level']}  {operations:,} ops" in lines[0]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP", "WEBP"])
def test_a_writer_that_closes_pauses_and_reopens_gives_one_whole_record(running, kind):
    data, path = picture(saved_as=kind), running.inbox / f"slow.{kind.lower()}"
    for part in (b"", data[: len(data) // 2]):
        with path.open("ab") as file:
            file.write(part)
        running.sync()
        assert path.name not in running.paths()
    with path.open("ab") as file:
        file.write(data[len(data) // 2 :])
    assert running.record_of(path.name)["sha256"] == hashlib.sha256(data).hexdigest()
    assert running.paths().count(path.name) == 1


def test_a_file_that_decodes_is_left_alone_while_its_writer_has_it_open(running):
    data = picture(saved_as="BMP")
    with (running.inbox / "sized-first.bmp").open("wb", buffering=0) as file:
        file.truncate(len(data))
        file.write(data[:5000])
        running.sync()
        running.sync()
        assert "sized-first.bmp" not in running.paths()
        file.write(data[5000:])
    assert running.record_of("sized-first.bmp")["sha256"] == hashlib.sha256(data).hexdigest()


def test_a_jpeg_cut_just_after_its_thumbnail_waits(running):
    thumbnail = drawn.encoded(drawn.texture(0, 0, (32, 32)))
    segment = b"\xff\xe2" + (len(thumbnail) + 2).to_bytes(2) + thumbnail
    running.put("thumbnail.jpg", b"\xff\xd8" + segment)
    running.sync()
    assert "thumbnail.jpg" not in running.paths()
    running.put("thumbnail.jpg", b"\xff\xd8" + segment + picture()[2:] + b"trailer")
    assert best(running.record_of("thumbnail.jpg")) == TEAK


def test_a_jpeg_whose_trailer_is_still_coming_gives_one_record(running):
    with (running.inbox / "motion.jpg").open("wb", buffering=0) as file:
        file.write(picture() + b"the first half of a clip")
        running.sync()
        file.write(b" and the second")
    running.record_of("motion.jpg")
    running.sync()
    assert running.paths().count("motion.jpg") == 1


def test_temporary_names_pipes_and_link_loops_give_no_record(running):
    folder = running.inbox / "odd"
    drafts = [".a.jpg.Xy12Zq", ".syncthing.b.jpg.tmp", "~syncthing~c.jpg.tmp", "d.jpg.crdownload"]
    drafts += ["e.jpg.part", "._f.jpg", ".stversions/g.jpg", "__MACOSX/h.jpg", "notes.txt"]
    for name in drafts:
        running.put(f"odd/{name}")
    os.mkfifo(folder / "pipe.jpg")
    (folder / "loop").symlink_to(folder)
    (folder / "self.jpg").symlink_to("self.jpg")
    (folder / "folder.jpg").mkdir()
    (folder / drafts[0]).rename(folder / "a.jpg")
    running.sync()
    assert [path for path in running.paths() if path.startswith("odd/")] == ["odd/a.jpg"]


def test_any_name_reaches_the_log(running):
    names = {"chêne.jpg": "chêne.jpg", "two\nlines.jpg": "two\nlines.jpg"}
    names[os.fsdecode(b"caf\xe9.jpg")] = "caf\\xe9.jpg"
    for name, logged in names.items():
        running.put(name)
        assert best(running.record_of(logged)) == TEAK
    running.until(lambda: "two\\nlines.jpg" in (running.folder / "out").read_text())


def test_only_new_content_or_a_new_arrival_gives_a_new_record(running):
    path = running.put("same.jpg")
    running.record_of("same.jpg")
    path.touch()
    running.put("same.jpg")
    running.sync()
    assert running.paths().count("same.jpg") == 1
    path.write_bytes(picture(kind=3))
    running.until(lambda: running.paths().count("same.jpg") == 2)
    assert best(running.record_of("same.jpg")) == "Quercus robur"
    path.unlink()
    running.sync()
    running.put("same.jpg", picture(kind=3))
    running.until(lambda: running.paths().count("same.jpg") == 3)


def test_a_folder_moved_in_is_read_and_then_watched(running, tmp_path):
    (tmp_path / "batch/deep").mkdir(parents=True)
    for number in range(600):
        (tmp_path / f"batch/deep/{number}.jpg").write_bytes(picture())
    (tmp_path / "batch").rename(running.inbox / "batch")
    running.put("batch/deep/600.jpg")
    expected = sorted(f"batch/deep/{number}.jpg" for number in range(601))
    running.until(lambda: sorted(path for path in running.paths() if "batch/" in path) == expected)


def saved(image, kind, **options):
    image.save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


def test_each_way_of_saving_gives_the_plain_answer(running):
    image = Image.fromarray(drawn.texture(2, 100))
    exif = Image.Exif()
    exif[0x0112] = 6
    pillow_heif.from_pillow(image).save(heic := io.BytesIO(), quality=95)
    files = {
        "progressive.jpg": saved(image, "JPEG", quality=92, progressive=True),
        "cmyk.jpg": saved(image.convert("CMYK"), "JPEG", quality=92),
        "turned.jpg": saved(image.rotate(90), "JPEG", quality=92, exif=exif),
        "stereo.mpo": saved(image, "MPO", quality=92, save_all=True, append_images=[image]),
        "palette.png": saved(image.quantize(), "PNG"),
        "clear.png": saved(image.convert("RGBA"), "PNG"),
        "lzw.tif": saved(image, "TIFF", compression="tiff_lzw"),
        "a.webp": saved(image, "WEBP", quality=95),
        "a.avif": saved(image, "AVIF", quality=95),
        "a.heic": heic.getvalue(),
        "really-tiff.jpg": saved(image, "TIFF"),
        "really-jpeg.bmp": picture(),
    }
    for name, data in files.items():
        running.put(name, data)
    assert {name: best(running.record_of(name)) for name in files} == dict.fromkeys(files, TEAK)


def test_pages_get_a_record_each_and_refusals_need_no_long_wait(running):
    first, second = (Image.fromarray(drawn.texture(kind, 100)) for kind in (2, 3))
    running.put("pages.tif", saved(first, "TIFF", save_all=True, append_images=[second]))
    running.put("scan.pdf", saved(first, "PDF"))
    size = picture().index(b"\xff\xc0") + 5
    running.put("huge.jpg", picture()[:size] + (60_000).to_bytes(2) * 2 + picture()[size + 4 :])
    running.record_of("pages.tif")
    pages = [
        (record["page"], best(record))
        for record in running.records()
        if record["path"] == "pages.tif"
    ]
    assert pages == [(1, TEAK), (2, "Quercus robur")]
    assert running.record_of("scan.pdf")["reason"] == "pdf"
    assert running.record_of("huge.jpg")["reason"] == "too_large"


def test_the_folder_may_be_missing_deleted_or_swapped(watch):
    watch.inbox.rmdir()
    watch.configure("give_up_seconds = 0.5")
    watch.start().until(lambda: "does not exist" in str(watch.status().sources[0].fault))
    for name in ("1.jpg", "2.jpg"):
        watch.inbox.mkdir()
        watch.record_of(watch.put(name).name)
        shutil.rmtree(watch.inbox)
    watch.inbox.mkdir()
    watch.record_of(watch.put("3.jpg").name)
    watch.inbox.rename(watch.folder / "old")
    watch.inbox.mkdir()
    watch.put("cut.jpg", picture()[:900])
    assert watch.record_of("cut.jpg")["reason"] == "truncated"
    assert watch.paths() == ["1.jpg", "2.jpg", "3.jpg", "cut.jpg"]
    assert not watch.status().faults()


def test_a_mount_over_the_folder_is_followed_and_hides_nothing_for_good(watch):
    if not private_disk.may_mount():
        pytest.skip("this user may not mount")
    watch.put("below.jpg")
    watch.start(wrapper=private_disk.PRIVATE).wait(1)
    private_disk.run_beside(watch, "mount", "-t", "tmpfs", "none", watch.inbox)
    (private_disk.seen_by(watch, watch.inbox) / "above.jpg").write_bytes(picture())
    watch.wait(2)
    watch.put("hidden.jpg")
    private_disk.run_beside(watch, "umount", "--lazy", watch.inbox)
    watch.record_of("hidden.jpg")
    watch.sync()
    assert watch.paths()[:-1] == ["below.jpg", "above.jpg", "hidden.jpg"]


def test_a_folder_without_events_is_polled_and_own_output_is_not_read(watch):
    (watch.folder / "edgeid.toml").write_text(
        f'state = "inbox/state"\nmodel = "{watch.model}"\n[[source]]\nat = "inbox"\n'
        "settle_seconds = 0.2\noptions = {events = false, poll_seconds = 0.05}\n"
        '[[sink]]\ntype = "sort"\nfolder = "inbox/sorted"\n'
    )
    watch.state = watch.inbox / "state"
    watch.start().put("state/frame.jpg")
    watch.put("deep/a.jpg")
    watch.until(lambda: list(watch.inbox.glob("sorted/*/deep/a.jpg")))
    watch.sync()
    assert watch.paths()[:-1] == ["deep/a.jpg"]


def test_once_handles_what_came_while_it_was_down(watch):
    watch.put("kept.jpg")
    watch.put("removed.jpg")
    first = watch.run("watch", "--once")
    assert (first.returncode, len(first.stdout.splitlines()), first.stderr) == (0, 2, "")
    (watch.inbox / "removed.jpg").unlink()
    watch.put("empty.png", b"")
    with (watch.inbox / "open.jpg").open("wb"):
        second = watch.run("watch", "--once")
    assert second.returncode == 1
    assert "'open.jpg' is still being written" in second.stderr
    assert [(record["path"], record["reason"]) for record in watch.records()[2:]] == [
        ("empty.png", "empty")
    ]
    watch.put("removed.jpg")
    watch.put("open.jpg")
    assert watch.run("watch", "--once").returncode == 0
    assert sorted(watch.paths()[3:]) == ["open.jpg", "removed.jpg"]


def test_folders_of_one_name_are_remembered_apart(watch):
    (watch.folder / "edgeid.toml").write_text(f'state = "state"\nmodel = "{watch.model}"')
    for day in ("mon", "tue"):
        watch.put(f"{day}/photos/{day}.jpg")
    for days in (["mon"], ["tue"], ["mon", "tue"]):
        assert (
            watch.run("watch", "--once", *(f"inbox/{day}/photos" for day in days)).returncode == 0
        )
    assert watch.paths() == ["mon.jpg", "tue.jpg"]


@pytest.mark.skipif(sys.platform != "linux", reason="it is about inotify")
def test_a_large_folder_that_is_moved_in_asks_for_a_scan_and_is_not_listed(tmp_path):
    for folder in ("inbox", "many"):
        (tmp_path / folder).mkdir()
    for number in range(4 * MOST_EVENTS):
        (tmp_path / f"many/{number}.jpg").touch()
    with closing(Hints(tmp_path / "inbox", lambda _: True)) as hints:
        assert hints.listen()
        (tmp_path / "many").rename(tmp_path / "inbox/many")
        wait_for(hints.take_doubt)
        assert len(hints.take(0, 10_000)) == MOST_EVENTS
        (tmp_path / "inbox/many/later.jpg").touch()
        assert hints.take(60, 10) == ["many/later.jpg"]


def test_a_tiff_that_is_closed_between_pages_counts_each_page_once(watch):
    def scan(*pages):
        first, *others = (Image.fromarray(drawn.texture(*page)) for page in pages)
        watch.put("L/scan.tif", saved(first, "TIFF", save_all=True, append_images=others))
        with closing(Daemon(read_config(watch.folder / "edgeid.toml"), once=True)) as daemon:
            daemon.run()
            *pictures, verdict = daemon.journal.every(Filter())
            if verdict.seq == 2:  # a person corrects the first page before the second comes
                daemon.journal.correct(1, "Quercus robur")
        shown = [(entry.record.page, entry.found) for entry in pictures if entry.record.path]
        return shown, verdict.record.counted

    watch.configure("samples = {pattern = '(?P<sample>L)'}", top="workers = 1")
    pages, found = [(2, 1), (2, 2), (3, 3)], [(1, "Quercus robur"), (2, TEAK), (3, "Quercus robur")]
    assert scan(*pages[:1]) == ([(None, TEAK)], 1)
    assert scan(*pages[:2]) == (found[:2], 2)
    assert scan(*pages) == (found, 3)
    shown, counted = scan((2, 4), (2, 5), (2, 6), (2, 7))  # another scan under the same name
    assert (len(shown), counted) == (3 + 4, 4)


def test_only_a_tiff_that_has_grown_waits_for_more_pages(running):
    def scan(*seeds):
        first, *others = (Image.fromarray(drawn.texture(2, seed)) for seed in seeds)
        running.put("again.tif", saved(first, "TIFF", save_all=True, append_images=others))

    def count():
        return running.paths().count("again.tif")

    scan(1, 2)
    running.until(lambda: count() == 2)
    scan(3, 4)  # the next scan may overwrite it at any moment
    running.until(lambda: count() == 4)
    scan(3, 4, 5)
    running.put("later.tif", saved(Image.fromarray(drawn.texture(2, 6)), "TIFF"))
    running.record_of("later.tif")
    assert count() == 4


def test_a_second_source_on_a_folder_keeps_its_files_while_it_is_left_out(watch):
    watch.put("a.jpg")
    second = '[[source]]\nat = "inbox"\nname = "second"'
    for more in (second, "", second):
        watch.configure('name = "first"', more, top="workers = 1")
        with closing(Daemon(read_config(watch.folder / "edgeid.toml"), once=True)) as daemon:
            daemon.run()
        assert watch.paths() == ["a.jpg", "a.jpg"]


def test_a_source_that_is_renamed_or_moved_makes_no_record_again(watch):
    watch.put("a.jpg")
    file = watch.folder / "edgeid.toml"
    for name in ("", 'name = "inbox"', 'name = "yard"', "", "moved"):
        watch.configure("" if name == "moved" else name, top="workers = 1")
        if name == "moved":
            os.renames(watch.inbox, watch.folder / "disk/inbox")
            file.write_text(file.read_text().replace('"inbox"', '"disk/inbox"'))
        watch.once()
        assert watch.paths() == ["a.jpg"], name
