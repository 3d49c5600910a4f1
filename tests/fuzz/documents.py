"""An OpenAPI document for each part of the HTTP API, made from the gateway's own routes."""

import inspect
import re

from msgspec import json

from api.hyperliquid.info.calls import CALLS as QUERIES
from tests.fuzz.shapes import SHAPES, USUAL

_EDGES = ["", "0", "1", "-1", "100", "0.00000001", "1e9", "1e-400", "NaN", "true", "[]", "[{}]"]
_EDGES += [str(2**bits + step) for bits in (31, 32, 53, 62, 63, 64) for step in (-1, 0)]
_EDGES += ["9" * digits for digits in (6, 9, 11, 13, 14, 16, 18)]
_ANY_ANSWER = {"responses": {"default": {"description": ""}}}


def binance(calls):
    paths = {}
    for (method, path), call in calls.items():
        shape = {"name": "shape", "in": "query", "required": True, "schema": {"enum": [*SHAPES]}}
        terms = {"name": "terms", "in": "query", "explode": True, "schema": _terms(call)}
        paths.setdefault(path, {})[method.lower()] = {"parameters": [shape, terms]} | _ANY_ANSWER
    return _document(paths)


def _terms(call):
    """The tables name no parameters, so names and words are those in the handler's module."""
    handle = inspect.getclosurevars(call.handle).nonlocals.get("handle", call.handle)
    source = inspect.getsource(inspect.getmodule(handle))
    names = {*re.findall(r'\("([a-z][A-Za-z]+)"', source), "symbol", "limit"}
    names |= {"startTime", "endTime"} if call.route.startswith("GET") else {*USUAL}
    if call.orders:
        names |= {name for shape in SHAPES.values() for name in shape}
    words = sorted({*re.findall('"([A-Z_]{3,})"', source), "BTCUSDT"})
    number = {"type": "string", "pattern": r"^[0-9]{1,20}(\.[0-9]{1,9})?$"}
    value = {"anyOf": [{"enum": _EDGES}, number, {"enum": words}, {"type": "string"}]}
    properties = dict.fromkeys(sorted(names), value)
    return {"type": "object", "properties": properties, "additionalProperties": False} | {
        "maxProperties": 3
    }


def info(address):
    """Each type of query has a path of its own, which differs only in a query that is ignored."""
    shapes, components = json.schema_components(
        [call.shape for call in QUERIES.values()], ref_template="#/components/schemas/{name}"
    )
    for component in components.values():
        for name, known in ("user", address), ("coin", "BTC"):
            if drawn := component.get("properties", {}).get(name):
                component["properties"][name] = {"anyOf": [{"const": known}, drawn]}
    paths = {}
    for name, shape in zip(QUERIES, shapes, strict=True):
        fields = components[shape["$ref"].rpartition("/")[2]]
        schema = fields | {
            "properties": fields["properties"] | {"type": {"const": name}},
            "required": [*fields["required"], "type"],
        }
        body = {"required": True, "content": {"application/json": {"schema": schema}}}
        paths[f"/info?{name}"] = {"post": {"requestBody": body} | _ANY_ANSWER}
    return _document(paths) | {"components": {"schemas": components}}


def admin(served):
    """With names that exist among those drawn, or nearly every call would get a 404."""
    known = {"account": [1, 2], "symbol": ["BTCUSDT", "BTCUSDT-PERP", "DEALTUSDT-PERP"]}
    for operations in served["paths"].values():
        for parameter in (p for each in operations.values() for p in each.get("parameters", [])):
            if parameter["name"] in known:
                parameter["schema"]["enum"] = known[parameter["name"]]
    _favour_amounts(served)
    return served | {"paths": {f"/admin/v1{p}": each for p, each in served["paths"].items()}}


def _favour_amounts(schema):
    """An amount is described as any text, and text drawn at random is hardly ever one."""
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            _favour_amounts(part)
    is_text = isinstance(schema, dict) and schema.get("type") == "string"
    if is_text and schema.keys().isdisjoint(["enum", "const", "pattern"]):
        schema["anyOf"] = [{"enum": [*_EDGES, "0.01", "0.5", "5%", "USDT", "BTC", "NEW"]}, {}]


def _document(paths):
    return {"openapi": "3.1.0", "info": {"title": "Tapeline", "version": "1"}, "paths": paths}
