"""Kills, full disks, bad plugins and replaced models."""

import http.client
import json
import os
import random
import shutil
import signal
import time
from contextlib import closing

import cv2
import drawn
import faulty_plugin
import private_disk
import psutil
import pytest
from watching import free_port, is_alive, picture, wait_for

CSV = '[[sink]]\ntype = "csv"\n'


def test_kills_lose_and_repeat_nothing_and_leave_no_process(watch):
    watch.configure(more=CSV + '[[sink]]\ntype = "sort"\nfolder = "sorted"\nmove = true\n')
    chance, names = random.Random(0), []
    for kill in range(4):
        watch.start()
        names += [watch.put(f"{kill}-{number}.jpg").name for number in range(30)]
        time.sleep(chance.uniform(0, 0.1))
        workers = psutil.Process(watch.process.pid).children(recursive=True)
        watch.stop(signal.SIGKILL)
        wait_for(lambda workers=workers: not any(map(is_alive, workers)))
    assert watch.run("watch", "--once").returncode == 0
    assert sorted(watch.paths()) == sorted(names)
    assert [record["seq"] for record in watch.records()] == list(range(1, 121))
    assert [row["path"] for row in watch.rows()] == watch.paths()
    assert sorted(path.name for path in watch.folder.glob("sorted/*/*")) == sorted(names)
    assert not list(watch.inbox.iterdir())


def test_a_full_disk_shows_and_is_caught_up(watch):
    if not private_disk.may_mount():
        pytest.skip("this user may not mount")
    watch.configure(more=CSV)
    private_disk.start_on_small_disk(watch, 4)
    watch.put("before.jpg")
    watch.sync()
    ballast = private_disk.fill(watch.state)
    names = [watch.put(f"{number}.jpg").name for number in range(50)]
    assert "full" in watch.until(lambda: watch.status().journal_fault)
    ballast.unlink()
    watch.until(lambda: len(watch.rows()) == len(watch.records()) == 52)
    assert sorted(watch.paths()[2:]) == sorted(names)
    watch.until(lambda: not watch.status().faults())


def test_a_read_only_disk_is_refused_in_one_sentence(watch):
    if not private_disk.may_mount():
        pytest.skip("this user may not mount")
    watch.state.mkdir()
    mounted = 'mount -t tmpfs -o ro none state && exec "$@"'
    watch.start(wrapper=[*private_disk.PRIVATE, "sh", "-c", mounted, "sh"], ready=False)
    assert watch.process.wait(60) == 1
    assert watch.messages().startswith("Error: The journal")
    assert len(watch.messages().splitlines()) == 1


def test_a_picture_that_raises_crashes_or_hangs_is_set_aside_alone(watch, moody_model):
    faulty_plugin.install(watch)
    watch.model = moody_model
    watch.configure(top="deadline_seconds = 1")
    good = [watch.put(f"{number}.jpg").name for number in range(20)]
    for cue in faulty_plugin.CUES:
        watch.put(f"1-{cue}.jpg", drawn.encoded(faulty_plugin.cue_picture(cue)))
    records = watch.start().wait(23)
    assert {
        record["path"]: record["reason"] for record in records if record["status"] == "error"
    } == {
        "1-raise.jpg": "plugin_failed",
        "1-crash.jpg": "crashed",
        "1-hang.jpg": "timeout",
    }
    assert sorted(record["path"] for record in records if record["status"] != "error") == sorted(
        good
    )
    # A worker that is killed from outside is no picture's fault, and those set aside stay so.
    fork_server = psutil.Process(watch.process.pid).children()[0]
    for worker in fork_server.children():
        worker.kill()
    (watch.inbox / "1-hang.jpg").touch()
    watch.sync()
    assert [record["status"] == "error" for record in watch.records()[23:]] == [False]


def test_a_frame_or_an_upload_that_crashes_or_hangs_gets_an_error_record(watch, moody_model):
    faulty_plugin.install(watch)
    watch.model = moody_model
    video = cv2.VideoWriter(
        str(watch.folder / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 5, (128, 128)
    )
    video.write(faulty_plugin.cue_picture("crash"))
    video.release()
    more = '[[source]]\nat = "a.avi"\ncamera = {every_seconds = 1}'
    watch.configure(more=more, top="deadline_seconds = 1")
    port = free_port()
    watch.start("--kiosk", "--port", str(port))
    assert [(record["source"], record["reason"]) for record in watch.wait(1)] == [
        ("a.avi", "crashed")
    ]
    token = next(watch.state.rglob("operator-token")).read_text().strip()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "image/jpeg"}

    def upload(data):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("POST", "/api/identify", data, headers)
            return json.load(connection.getresponse())

    cues = [drawn.encoded(faulty_plugin.cue_picture(cue)) for cue in ("crash", "hang")]
    assert [upload(data)["reason"] for data in cues] == ["crashed", "timeout"]
    assert upload(picture())["candidates"]
    watch.put("crash.jpg", cues[0])
    crashed = watch.wait(5)[-1]
    assert (crashed["path"], crashed["reason"]) == ("crash.jpg", "crashed")
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", f"/api/records/{crashed['seq']}/report", headers=headers)
        assert b"Not judged" in connection.getresponse().read()
    assert watch.stop() == 0


def test_a_blocked_mount_or_sink_stalls_neither_the_others_nor_sigterm(watch):
    if not (private_disk.may_mount() and os.access("/dev/fuse", os.W_OK)):
        pytest.skip("this user may not mount")
    faulty_plugin.install(watch)
    watch.configure(more='[[source]]\nat = "dead"\n[[sink]]\ntype = "stuck"\n')
    (watch.folder / "dead").mkdir()
    # A FUSE mount that nobody serves blocks every call, as a lost NFS server does.
    options = "fd=9,rootmode=40000,user_id=0,group_id=0"
    mounted = f'exec 9<>/dev/fuse && mount -i -t fuse -o {options} none dead && exec "$@"'
    watch.start(wrapper=[*private_disk.PRIVATE, "sh", "-c", mounted, "sh"])
    watch.record_of(watch.put("a.jpg").name)
    assert "blocked" in watch.until(lambda: watch.status().sources[1].fault)
    assert watch.status().sources[0].fault is None
    assert [sink.behind for sink in watch.status().sinks if sink.name == "stuck"] == [1]
    assert watch.stop() == 0


def test_a_replaced_model_is_picked_up_and_a_bad_one_is_not(watch, moody_model):
    faulty_plugin.install(watch)
    watch.model = shutil.copy(watch.model, watch.folder / "live.edgeid")
    watch.configure()
    old = watch.start().record_of(watch.put("0.jpg").name)["model"]
    shutil.copy(moody_model, watch.model)
    count = 1
    while watch.records()[-1]["model"] == old:
        watch.put(f"{count}.jpg")
        watch.wait(count := count + 1)
        time.sleep(0.05)
    new = watch.records()[-1]["model"]
    watch.model.write_bytes(b"PK half a model")
    assert f"{new} stays in use" in watch.until(lambda: watch.status().sources[0].warnings)[0]
    for worker in psutil.Process(watch.process.pid).children()[0].children():
        worker.kill()
    assert watch.record_of(watch.put("last.jpg", picture(1)).name)["model"] == new
    assert len(watch.records()) == count + 1


def test_a_second_daemon_is_refused_and_ctrl_c_ends_the_first_cleanly(watch):
    second = watch.start().run("watch")
    assert second.returncode == 1
    assert "Another edgeid is already using" in second.stderr
    for number in range(300):
        watch.put(f"{number}.jpg")
    os.killpg(watch.process.pid, signal.SIGINT)
    assert watch.process.wait(60) == 0
    assert watch.messages() == f"Watching inbox. Records are kept in {watch.state}.\n"
    assert watch.run("watch", "--once").returncode == 0
    assert len(set(watch.paths())) == len(watch.paths()) == 300


def test_a_read_that_blocks_is_a_fault_of_the_source_and_not_of_the_picture(watch):
    watch.configure(top="deadline_seconds = 1\nworkers = 1")
    watch.start().sync()
    (worker,) = psutil.Process(watch.process.pid).children()[0].children()
    worker.suspend()  # between two pictures, which is where a dead mount would hold it
    watch.put("late.jpg")
    assert "Reading a file is blocked" in watch.until(lambda: watch.status().sources[0].fault)
    worker.resume()
    assert watch.record_of("late.jpg")["status"] != "error"
    watch.until(lambda: not watch.status().faults())


def test_status_tells_a_file_that_may_not_be_read_from_one_being_written(watch):
    watch.put("private.jpg").chmod(0)
    bound = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    watch.start(wrapper=bound if os.geteuid() == 0 else ())
    watch.until(lambda: watch.status().sources[0].activity == "1 cannot be read")
