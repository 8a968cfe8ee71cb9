import drawn
from browsing import key_in, tap
from kiosks import PIN, Kiosk
from playwright.sync_api import expect
from watching import picture

TEAK = drawn.SPECIES[2]


def test_teach_offers_to_identify_again_and_review_counts_each_picture_once(
    page, tmp_path, own_model
):
    (tmp_path / "names.csv").write_text(f"species,trade name\n{TEAK},Jati\n")
    with Kiosk(tmp_path, own_model, web='names = "names.csv"') as kiosk:
        labels = {"sample": "B1", "declared": "Jati"}
        old = [kiosk.do("POST", "identify", picture(seed), **labels) for seed in (1, 2)]
        fused = kiosk.do("POST", "samples", {"records": [record["seq"] for record in old]})
        assert {record["declaration"] for record in (*old, fused)} == {"consistent"}
        drawn.write_textures(kiosk.photos, drawn.SPECIES, count=8)
        kiosk.train()
        kiosk.do("POST", "teach/switch")
        kiosk.choose_pin()
        page.goto(f"{kiosk.url}/teach")
        key_in(page, "Operator sign-in", PIN)
        tap(page, "Identify earlier pictures again", "All of them")
        expect(page.get_by_text("Identified again: 2,")).to_be_visible()
        verdict, *new, _ = [entry["record"] for entry in kiosk.do("GET", "records")["entries"]]
        assert [record["supersedes"] for record in new] == [record["id"] for record in old[::-1]]
        assert set(verdict["fused_from"]) == {record["id"] for record in new}
        assert kiosk.do("GET", "summary")["records"] == 2
        assert kiosk.operate("GET", f"records/{new[0]['seq']}/picture").status == 200
        assert kiosk.operate("GET", "teach/reidentify/x").status == 404
