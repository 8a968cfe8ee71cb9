from edgeid_example import Cards, Rank

from edgeid.plugin.testing import check_extractor, check_sink


def test_rank():
    check_extractor(Rank())


def test_cards(tmp_path):
    check_sink(Cards(tmp_path), delivered=lambda: len(list(tmp_path.glob("cards/*.json"))))
