"""The page that `check --out` writes."""

from gallery.pages import Page, assert_links_hold, find, words
from gallery.runs import witness

from latticework.cli import main
from latticework.output.traces import as_trace


def test_a_share_has_its_denominator_and_a_row_leads_to_its_traces(tmp_path):
    (tmp_path / "cascade.jsonl").write_text(as_trace(witness("A3").history))
    for name in ("one", "two"):  # without `preds`, so A3 is unchecked
        (tmp_path / f"{name}.jsonl").write_text('{"agent": "ann", "read_time": 0, "write_time": 1}\n')
    main(["check", *map(str, sorted(tmp_path.iterdir())), "--out", str(tmp_path / "out")])
    assert_links_hold(tmp_path / "out")
    page = Page(tmp_path / "out/index.html")
    rates, traces, *_ = page.find("tbody")
    (row,) = (each for each in rates if words(each[0]).startswith("A3"))
    assert [words(each) for each in row[1:4]] == ["1 of 1 (100.0%)", "1 of 2 (50.0%)", "2 of 3"]

    def opened(link):
        return words(page.root.find(f".//*[@id='{link.get('href')[1:]}']"))

    assert [opened(link) for link in find(row, "a")] == ["A3 causal cascade: 1 of 2 operations"]
    assert [opened(link).startswith(f"{words(link)}: ") for link in find(traces, "a")] == [True] * 3
    assert witness("A3").sentence in map(words, page.find("figcaption"))
