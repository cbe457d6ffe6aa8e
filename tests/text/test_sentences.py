from oncall_memory.text.stemming import sentences


def test_an_abbreviation_ends_no_sentence():
    first = "Some instances, i.e. Kubernetes nodes, went down."
    assert sentences(f"{first} we waited\n落ちた。直した。") == [
        first,
        "we waited",
        "落ちた。",
        "直した。",
    ]
