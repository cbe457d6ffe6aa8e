"""Keeps the schema names that a release published when their classes are renamed."""

import json
import re
from typing import Any

from fastapi import FastAPI

_PUBLISHED_AS = {"Observation": "Seen", "RunLimits": "Pace"}
# A schema's name stands as its key, as its title and at the end of references to it.
_NAME = re.compile(rf'(?<=["/])({"|".join(_PUBLISHED_AS)})(?=(?:-Input|-Output)?")')


class ApiWithReleasedNames(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema is None:
            document = json.dumps(super().openapi())
            self.openapi_schema = json.loads(_NAME.sub(lambda m: _PUBLISHED_AS[m[1]], document))
        return self.openapi_schema
