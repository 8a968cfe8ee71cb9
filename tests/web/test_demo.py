import os
import signal
import subprocess
from urllib.request import urlopen

from kiosks import next_event
from watching import EDGEID, free_port

from edgeid.demo.demo import DEMO_LEAVES


def test_the_demo_kiosk_names_a_leaf_with_no_camera_and_leaves_nothing_behind(tmp_path):
    port = free_port()
    with subprocess.Popen(
        [*EDGEID, "demo", "--kiosk", "--port", str(port)],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as demo:
        try:
            assert any(f"http://127.0.0.1:{port}" in line for line in demo.stderr)
            with urlopen(f"http://127.0.0.1:{port}/api/kiosk/scenes", timeout=90) as scenes:
                while not (verdict := next_event(scenes)["data"]["verdict"]):
                    pass
        finally:
            demo.send_signal(signal.SIGINT)
            last_words = demo.communicate()[1]
    best = verdict["candidates"][0]
    assert (best["species"], best["common_name"], best["note"]) in [
        leaf[:3] for leaf in DEMO_LEAVES
    ]
    assert (demo.returncode, list(tmp_path.iterdir())) == (0, [])
    assert "Traceback" not in last_words
