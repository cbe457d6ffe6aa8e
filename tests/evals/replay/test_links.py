from oncall_memory.records.links import Problems
from oncall_memory.records.models import Incident


def test_links_join_in_any_order_through_groups_rings_and_missing_records():
    fields = {
        "a": {"duplicate_of": "missing"},
        "b": {"duplicate_of": "missing", "group": "g", "service": "other"},
        "c": {"group": "g", "status": "retired"},
        "d": {"duplicate_of": "c"},
        "x": {"duplicate_of": "y"},
        "y": {"duplicate_of": "x"},
        "g": {},
    }
    records = [Incident(id=id, title="Down", **rest) for id, rest in fields.items()]
    for problems in (Problems(records), Problems(reversed(records))):
        assert "".join(map(problems.of, fields)) == "aaaaxxg"
