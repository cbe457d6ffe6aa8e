"""Print the OpenAPI document, from which the web app's types are generated."""

import json

from oncall_memory.api.app import routes

if __name__ == "__main__":
    print(json.dumps(routes().openapi(), indent=2))
