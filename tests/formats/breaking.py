"""What in a new OpenAPI document would break a client of an older one."""

_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")


def breaking_changes(old, new):
    # Generated clients name their types after the schemas.
    gone = old["components"]["schemas"].keys() - new["components"]["schemas"].keys()
    return [*_Comparison(old, new).routes(), *(f"schema {name} is gone" for name in sorted(gone))]


class _Comparison:
    def __init__(self, old, new):
        self.old, self.new = old, new

    def routes(self):
        for path, methods in self.old["paths"].items():
            for method, before in methods.items():
                where = f"{method.upper()} {path}"
                if after := self.new["paths"].get(path, {}).get(method):
                    yield from self.operation(where, before, after)
                else:
                    yield f"{where} is gone"

    def operation(self, where, before, after):
        yield from self.schema(where, _parameters(before), _parameters(after), sent=True)
        bodies = [
            (f"{where} request", *(side.get("requestBody", {}) for side in (before, after)), True)
        ]
        for status, response in before["responses"].items():
            bodies.append((f"{where} {status}", response, after["responses"].get(status), False))
        for place, then, now, sent in bodies:
            if now is None or (now.get("required") and not then.get("required")):
                yield f"{place} is gone, or newly required"
                continue
            for kind, content in then.get("content", {}).items():
                current = now.get("content", {}).get(kind, {"schema": {"type": "gone"}})
                yield from self.schema(
                    place, content.get("schema", {}), current.get("schema", {}), sent
                )

    def schema(self, where, before, after, sent):
        """What was `sent` must still be taken, and what comes back must be of the old kinds."""
        olds, news = _options(self.old, before), _options(self.new, after)
        for one in olds if sent else news:
            pairs = [(one, other) if sent else (other, one) for other in (news if sent else olds)]
            alike = [pair for pair in pairs if pair[0].get("type") == pair[1].get("type")] or pairs
            yield from min((list(self.option(where, *pair, sent)) for pair in alike), key=len)

    def option(self, where, before, after, sent):
        if before.get("type") != after.get("type") and (after if sent else before).get("type"):
            yield f"{where} changed its type"
            return
        if sent:
            yield from _narrowed(where, before, after)
        elif gone := set(before.get("required", ())) - set(after.get("required", ())):
            yield f"{where} may lack {sorted(gone)}"
        for name, part in before.get("properties", {}).items():
            if name in after.get("properties", {}):
                yield from self.schema(f"{where}.{name}", part, after["properties"][name], sent)
            else:
                yield f"{where}.{name} is gone"
        for key in ("items", "additionalProperties"):
            if isinstance(before.get(key), dict) and isinstance(after.get(key), dict):
                yield from self.schema(f"{where}[]", before[key], after[key], sent)


def _narrowed(where, before, after):
    if added := set(after.get("required", ())) - set(before.get("required", ())):
        yield f"{where} now requires {sorted(added)}"
    if "enum" in after and not set(before.get("enum", [object()])) <= set(after["enum"]):
        yield f"{where} takes fewer values"
    for keys, sign in ((_FLOORS, 1), (_CEILINGS, -1)):
        for key in set(keys) & set(after):
            if key not in before or sign * (after[key] - before[key]) > 0:
                yield f"{where} has a tighter {key}"


def _parameters(operation):
    listed = operation.get("parameters", [])
    return {
        "properties": {parameter["name"]: parameter["schema"] for parameter in listed},
        "required": [parameter["name"] for parameter in listed if parameter.get("required")],
    }


def _options(document, schema):
    if "$ref" in schema:
        return _options(document, document["components"]["schemas"][schema["$ref"].split("/")[-1]])
    parts = schema.get("anyOf") or schema.get("oneOf")
    return [one for part in parts for one in _options(document, part)] if parts else [schema]
