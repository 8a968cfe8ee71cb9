import base64
import csv
import hashlib
import http.client
import io
import re
import shutil
import ssl
import subprocess
import zipfile
from contextlib import closing
from datetime import datetime, timedelta

import drawn
import psutil
import pytest
from kiosks import Kiosk, next_event
from msgspec.structs import replace
from PIL import Image
from watching import picture

import edgeid
from edgeid.daemon.camera.keeper import Keeper
from edgeid.journal.write import Journal


def test_no_reply_gives_the_position_of_a_file_that_an_earlier_version_kept(own_model, tmp_path):
    """Version 0.2.0 kept uploads and taught pictures as they came."""
    exif, stream = Image.Exif(), io.BytesIO()
    exif[34853] = {28: b"SECRET place"}
    Image.open(io.BytesIO(picture(1))).save(stream, "JPEG", exif=exif, comment="SECRET")
    data, kiosk = stream.getvalue(), Kiosk(tmp_path, own_model, at=None)
    (taught := kiosk.photos / "Oak/1/old.jpg").parent.mkdir(parents=True)
    taught.write_bytes(data)
    journal = Journal(kiosk.state)
    record = replace(edgeid.load(own_model).identify(data), source="upload")
    seq = (keeper := Keeper(journal, "upload", 1)).append(record, data).seq
    journal.database.close()
    with kiosk:
        (lesson,) = kiosk.do("GET", "teach/pictures", species="Oak")
        paths = f"teach/pictures/{lesson['id']}", f"records/{seq}/picture"
        shown = [kiosk.operate("GET", path).body for path in paths]
        report = kiosk.operate("GET", f"records/{seq}/report").body
    shown += map(base64.b64decode, re.findall(rb"base64,([\w+/=]+)", report))
    assert len(shown) > 2
    assert all(Image.open(io.BytesIO(one)).width and b"SECRET" not in one for one in shown)
    assert [path.read_bytes() for path in (taught, *keeper.folder.iterdir())] == [data, data]


def test_a_posted_picture_gets_the_librarys_record_and_is_logged(kiosk, texture_model):
    data = picture(1)
    record = kiosk.do("POST", "identify", data, declared="Quercus robur")
    same = edgeid.load(texture_model).identify(data).to_dict()
    assert record["candidates"] == list(same["candidates"])
    assert (record["species"], record["source"]) == ("Tectona grandis", "upload")
    assert record["declaration"] == "inconsistent"
    assert record["sha256"] == hashlib.sha256(data).hexdigest()
    kiosk.until(lambda: record in kiosk.records())
    shown = kiosk.operate("GET", f"records/{record['seq']}/picture").body
    assert Image.open(io.BytesIO(shown)).size == (128, 128)


@pytest.mark.parametrize(
    ("data", "reason"),
    [(b"", "empty"), (b"<svg/>", "not_a_picture"), (picture()[:900], "truncated")],
)
def test_a_bad_picture_gets_an_error_record(kiosk, data, reason):
    record = kiosk.do("POST", "identify", data)
    assert (record["status"], record["reason"]) == ("error", reason)
    assert kiosk.operate("POST", "teach/pictures", data, species="Oak").refusal == (422, reason)


def test_what_would_be_half_read_is_refused(kiosk):
    form = kiosk.bearer | {"content-type": "multipart/form-data; boundary=x"}
    assert kiosk.ask("POST", "/api/identify", picture(), form).refusal == (415, "not_raw")
    pages = drawn.encoded(
        drawn.texture(0, 0),
        "TIFF",
        save_all=True,
        append_images=[Image.new("RGB", (9, 9))],
        compression="jpeg",
    )
    assert kiosk.operate("POST", "identify", pages).refusal == (422, "several_pages")


def test_a_correction_lies_beside_the_record(kiosk):
    record = kiosk.do("POST", "identify", picture(2), sample="corrected")
    address = f"records/{record['seq']}"
    kiosk.do("POST", f"{address}/correction", {"species": None})
    word = kiosk.do("POST", f"{address}/correction", {"species": " quercus  ROBUR", "note": "=1+1"})
    assert (word["species"], word["corrects"]) == ("Quercus robur", record["id"])
    entry = {"record": record, "percents": [99, 0, 0, 0], "correction": word, "has_picture": True}
    assert kiosk.do("GET", address) == entry | {
        "declaration": None,
        "votes_in": "corrected",
        "withdrawn": None,
    }
    assert not kiosk.do("GET", "records", sample="corrected", reviewed="false")["entries"]
    text = kiosk.operate("GET", "records.csv", sample="corrected").body.decode("utf-8-sig")
    [row] = csv.DictReader(io.StringIO(text))
    assert (row["species"], row["reviewed_species"]) == ("Tectona grandis", "Quercus robur")
    assert row["reviewed_note"] == "'=1+1"


def test_pages_filters_and_totals(kiosk):
    made = [kiosk.do("POST", "identify", picture(3, kind), sample="paged") for kind in (2, 3, 2)]

    def found(**query):
        page = kiosk.do("GET", "records", sample="paged", **query)
        return [entry["record"] for entry in page["entries"]], page["more"]

    assert found(limit=2) == ([made[2], made[1]], True)
    assert found(limit=2, before=made[1]["seq"]) == ([made[0]], False)
    assert found(species="Quercus robur") == ([made[1]], False)
    assert found(since=made[0]["time"].replace("Z", "+01:00"))[0] == made[::-1]
    assert found(since=made[0]["time"].replace("Z", "-01:00"))[0] == []
    totals = kiosk.do("GET", "summary", sample="paged")
    assert totals["species"] == {"Tectona grandis": 2, "Quercus robur": 1}


@pytest.mark.parametrize(
    "query",
    [{"spceies": "a"}, {"status": "ok"}, {"limit": 0}, {"before": 10**30}, {"since": "01/02/2027"}],
)
def test_a_wrong_query_is_explained(kiosk, query):
    assert kiosk.operate("GET", "records", **query).refusal == (400, "bad_request")


@pytest.mark.parametrize(
    "body",
    [b"{", b"[]", b"\xff", b"{}", b'{"species": " "}', b'{"species": "\\ud800"}', b"[" * 9999],
)
def test_a_wrong_body_is_explained(kiosk, body):
    seq = kiosk.do("POST", "identify", picture())["seq"]
    assert kiosk.operate("POST", f"records/{seq}/correction", body).refusal == (400, "bad_request")


@pytest.mark.parametrize("seq", ["0", "999999", "x", "9" * 5000])
def test_a_missing_record_is_not_found(kiosk, seq):
    assert kiosk.operate("GET", f"records/{seq}").refusal == (404, "not_found")


def test_the_stream_gives_each_entry_once_and_resumes(kiosk):
    with kiosk.opened("GET", "/api/stream", None, kiosk.bearer) as stream:
        record = kiosk.do("POST", "identify", picture(4))
        while (event := next_event(stream))["data"] != record:  # other tests' files may come first
            pass
    assert (event["event"], event["id"]) == ("record", str(record["seq"]))
    word = kiosk.do("POST", f"records/{record['seq']}/correction", {"species": "Teak"})
    resumed = kiosk.bearer | {"last-event-id": str(word["seq"] - 1)}
    with kiosk.opened("GET", "/api/stream", None, resumed) as stream:
        event = next_event(stream)
    assert (event["event"], event["data"]) == ("correction", word)


def test_a_samples_fields_give_one_verdict_and_a_report(kiosk):
    sample = "<b>lot 7</b>"
    fields = [kiosk.do("POST", "identify", picture(seed), sample=sample) for seed in (5, 6, 7)]
    seqs = [record["seq"] for record in fields]
    fused = kiosk.do("POST", "samples", {"records": seqs[:2], "declared": "Tectona grandis"})
    assert (fused["species"], fused["declaration"]) == ("Tectona grandis", "consistent")
    assert fused["fused_from"] == [record["id"] for record in fields[:2]]
    assert kiosk.do("GET", "summary", sample=sample)["records"] == 3
    report = kiosk.operate("GET", f"records/{fused['seq']}/report")
    assert b"2 pictures of sample &lt;b&gt;lot 7" in report.body
    assert "script-src" not in report.headers["content-security-policy"]
    stranger = kiosk.do("POST", "identify", picture(), sample="another")["seq"]
    for mixed in ([seqs[0], stranger], [seqs[0], fused["seq"]]):
        assert kiosk.operate("POST", "samples", {"records": mixed}).status == 400


@pytest.mark.parametrize("typed", ["tectona grandis", "Tectona", "Tectona grandis ", "tectona sp."])
def test_a_species_is_found_however_it_is_typed(kiosk, typed):
    sample = f"filtered by {typed!r}"
    teak, oak, other = (
        kiosk.do("POST", "identify", picture(8, k), sample=sample) for k in (2, 3, 3)
    )
    kiosk.do("POST", f"records/{oak['seq']}/correction", {"species": "Tectona grandis"})
    for species in ("Tectona grandis", "Ash"):
        kiosk.do("POST", f"records/{other['seq']}/correction", {"species": species})
    found = kiosk.do("GET", "records", sample=sample, species=typed)["entries"]
    assert [entry["record"] for entry in found] == [oak, teak]


def test_an_export_has_the_local_time_and_a_search_takes_no_wildcard(kiosk):
    record = kiosk.do("POST", "identify", picture(9), name="50%_Off.jpg")
    assert not kiosk.do("GET", "records", path="5%Off")["entries"]
    text = kiosk.operate("GET", "records.csv", path="%_off", zone="Etc/GMT-14").body.decode()
    [row] = csv.DictReader(io.StringIO(text))
    local = datetime.fromisoformat(record["time"]) + timedelta(hours=14)
    assert (row["local_time"], row["time_zone"]) == (f"{local:%Y-%m-%d %H:%M:%S}", "Etc/GMT-14")


def test_a_report_tells_of_corrections_and_of_what_has_gone(tmp_path, own_model):
    with Kiosk(tmp_path, own_model, at=None) as kiosk:

        def report():
            page = kiosk.operate("GET", f"{address}/report").body.decode()
            return page, page.partition('class="card together ')[2].partition("</article>")[0]

        seqs = [kiosk.do("POST", "identify", picture(n), sample="B-9")["seq"] for n in (1, 2)]
        verdict = kiosk.do("POST", "samples", {"records": seqs, "declared": "Tectona grandis"})
        address = f"records/{verdict['seq']}"
        assert kiosk.do("GET", "summary")["samples"] == {"consistent": 1}
        kiosk.do("POST", f"{address}/correction", {"species": "Quercus robur"})
        assert kiosk.do("GET", address)["declaration"] == "inconsistent"
        page, card = report()
        assert card.startswith("inconsistent")
        assert "<h2>Quercus robur</h2>" in card
        assert not re.search("Identified|Consistent|%", card)
        assert "<title>Species screening report of sample B-9" in page

        kiosk.do("DELETE", f"{address}/correction")
        assert not kiosk.do("GET", "records", reviewed="true")["entries"]
        next(kiosk.state.glob("frames/*/*.jpg")).unlink()
        with zipfile.ZipFile(own_model, "a") as archive:  # which makes it another model
            archive.comment = b"retrained"
        kiosk.until(lambda: kiosk.do("GET", "status")["model"] != verdict["model"])
        page, card = report()
        assert card.startswith("consistent")
        assert (page.count("is no longer there"), page.count("has been replaced")) == (1, 1)
        kiosk.do("POST", f"records/{seqs[0]}/correction", {"species": "Quercus robur"})
        assert "has a later verdict" in report()[0]


def test_bench_s_verdict_follows_a_withdrawal(kiosk):
    def verdict():
        return kiosk.do("GET", "records", sample="mixed", limit=1)["entries"][0]["record"]

    labels = {"sample": "mixed", "declared": "Tectona grandis"}
    seqs = [kiosk.do("POST", "identify", picture(1, kind), **labels)["seq"] for kind in (2, 3)]
    first = kiosk.do("POST", "samples", {"records": seqs})
    assert f"Dissenting: record {seqs[1]} (Quercus robur)" in first["message"]
    assert kiosk.do("POST", f"records/{seqs[1]}/withdrawal", {})["withdrawn"] == "review"
    assert (verdict()["declaration"], verdict()["counted"]) == ("consistent", 1)
    assert "was withdrawn" in verdict()["message"]
    kiosk.do("POST", f"records/{seqs[1]}/withdrawal", {"withdrawn": False})
    assert (verdict()["declaration"], verdict()["counted"]) == ("cannot_tell", 2)
    assert kiosk.operate("POST", f"records/{first['seq']}/withdrawal", {}).status == 400


def test_the_daemon_itself_decodes_no_upload_or_thumbnail(kiosk):
    data = picture(31, saved_as="AVIF")
    seq = kiosk.do("POST", "identify", data, declared="Quercus robur")["seq"]
    taught = kiosk.do("POST", "teach/pictures", data, species="Passing fancy")["id"]
    for path in (f"records/{seq}/picture", f"records/{seq}/report", f"teach/pictures/{taught}"):
        assert kiosk.operate("GET", path).status == 200
    shutil.rmtree(kiosk.photos)

    def has_decoder(process):
        return any("PIL/_avif" in mapped.path for mapped in process.memory_maps())

    daemon = psutil.Process(kiosk.process.pid)
    assert not has_decoder(daemon)
    assert any(map(has_decoder, daemon.children(recursive=True)))


def test_records_are_found_by_their_declaration(kiosk):
    record = kiosk.do("POST", "identify", picture(32), declared="Tectona grandis")
    for declaration in ("consistent", "inconsistent", "cannot_tell"):
        found = [
            entry["record"]
            for entry in kiosk.do("GET", "records", declaration=declaration)["entries"]
        ]
        assert (record in found) == (declaration == record["declaration"])


def test_a_folder_has_no_camera(kiosk):
    assert kiosk.operate("POST", "capture").refusal == (409, "no_camera")


def test_a_certificate_gives_https(tmp_path, texture_model):
    made = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=kiosk"
    names = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(f"{made} {names}".split(), cwd=tmp_path, check=True, capture_output=True)
    web = 'certificate = "cert.pem"\nprivate_key = "key.pem"'
    with Kiosk(tmp_path, texture_model, at=None, web=web) as kiosk:
        trust = ssl.create_default_context(cafile=tmp_path / "cert.pem")
        with closing(http.client.HTTPSConnection("127.0.0.1", kiosk.port, context=trust)) as link:
            link.request("GET", f"/?token={kiosk.secret('screen-token')}")
            assert "Secure" in link.getresponse().headers["set-cookie"]


def test_a_port_in_use_is_explained(kiosk, tmp_path, texture_model):
    result = Kiosk(tmp_path, texture_model).run("watch", "--port", str(kiosk.port))
    assert result.returncode == 1
    assert "Address already in use. Choose another --port" in result.stderr


def test_no_kept_upload_says_where_it_was_taken(tmp_path, texture_model):
    exif = Image.Exif()
    exif[34853] = {28: b"the secret grove"}
    sent = [drawn.encoded(drawn.texture(0, seed), exif=exif.tobytes()) for seed in range(3)]
    with Kiosk(tmp_path, texture_model, at=None, web="visitor_uploads = true") as kiosk:
        record = kiosk.do("POST", "identify", sent[0])
        assert kiosk.ask("POST", "/api/kiosk/identify", sent[1]).json["picture"]
        kiosk.do("POST", "teach/pictures", sent[2], species="Oak")
        again = kiosk.operate("POST", "teach/pictures", sent[2], species="Ash")
        assert again.refusal == (409, "already_taught")
        assert kiosk.operate("GET", f"records/{record['seq']}/picture").status == 200
        kept = [path.read_bytes() for path in kiosk.state.rglob("*.jpg")]
    assert [b"secret grove" in data for data in sent + kept] == [True] * 3 + [False] * 3
