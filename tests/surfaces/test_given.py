"""An incident as it is typed at a terminal."""

import pytest

from oncall_memory.errors import InputError
from oncall_memory.surfaces.record_input import read_record


def test_a_sentence_in_place_of_a_file_is_pointed_to_the_title_option():
    with pytest.raises(InputError, match="use --title"):
        read_record("Prometheus is down")


def test_a_file_may_have_spaces_in_its_name(tmp_path):
    (path := tmp_path / "last night.txt").write_text("# Checkout fails\r\nERROR pool exhausted")
    assert read_record(str(path)) == {"title": "Checkout fails", "logs": "ERROR pool exhausted"}
