"""Converting an action's JSON Schema into the signature of a tool that a language model calls."""

import functools
import json
import keyword
import operator
from collections.abc import Callable, Mapping
from inspect import Parameter, Signature
from typing import Any, Literal, NamedTuple

Schema = dict[str, Any]

_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool}
_MAX_SHAPE_CHARS = 300
_MAX_DEPTH = 5
"""Bounds the expansion of references, since a schema may refer to itself."""


class Argument(NamedTuple):
    """One argument of a tool."""

    hint: Any
    schema: Schema
    """The JSON Schema that Transformers derives from the hint."""
    description: str
    required: bool = False


class Tool(NamedTuple):
    """A function that a language model may call."""

    name: str
    description: str
    arguments: Mapping[str, Argument]

    def schema(self) -> Schema:
        """The tool's definition, as a chat template takes it."""
        properties = {
            name: each.schema | {"description": each.description} for name, each in self.arguments.items()
        }
        parameters: Schema = {"type": "object", "properties": properties}
        if required := [name for name, each in self.arguments.items() if each.required]:
            parameters["required"] = required
        return {
            "type": "function",
            "function": {"name": self.name, "description": self.description, "parameters": parameters},
        }

    def wrap(self, method: Callable[..., str]) -> Callable[..., str]:
        """`method` with this tool's signature.

        It still receives any arguments, so that it can reject them.
        """

        def wrapper(instance: object, /, *values: object, **named: object) -> str:
            return method(instance, *values, **named)

        parameters = [
            Parameter(
                name,
                Parameter.KEYWORD_ONLY,
                annotation=each.hint,
                default=Parameter.empty if each.required else None,
            )
            for name, each in self.arguments.items()
        ]
        lines = [f"    {name}: {each.description}" for name, each in self.arguments.items()]
        wrapper.__name__ = wrapper.__qualname__ = self.name
        wrapper.__doc__ = "\n".join([self.description, *(["", "Args:", *lines] if lines else [])])
        wrapper.__annotations__ = {name: each.hint for name, each in self.arguments.items()}
        vars(wrapper)["__signature__"] = Signature(
            [Parameter("self", Parameter.POSITIONAL_ONLY), *parameters]
        )
        return wrapper


def fields_of(action: Schema) -> dict[str, Argument]:
    """An argument for each field, of every kind of action. Empty if the fields cannot be arguments."""
    schema = _resolved(action, action.get("$defs", {}))
    kinds = [schema] if "properties" in schema else _branches(schema)
    fields: dict[str, list[Schema]] = {}
    for kind in kinds:
        for name, field in kind.get("properties", {}).items():
            fields.setdefault(name, []).append(field)
    named = all(name.isidentifier() and not keyword.iskeyword(name) and name != "self" for name in fields)
    if not (named and all("properties" in kind for kind in kinds)):
        return {}
    arguments = {}
    for name, forms in fields.items():
        field = {"anyOf": forms}
        description = _described(name, field | {"description": forms[0].get("description", "")})
        if len(kinds) == len(forms) > 1 and all("const" in form for form in forms):
            description = " ".join(_kind_in_words(name, kind) for kind in kinds)
        # A union's tag has a default in each branch, but an action cannot be parsed without it.
        required = name == schema.get("discriminator", {}).get("propertyName") or all(
            name in kind.get("required", ()) for kind in kinds
        )
        arguments[name] = Argument(*_type_hint(field), _one_line(description), required)
    return arguments


def single_argument(actions: Mapping[str, Schema]) -> dict[str, Argument]:
    """One argument, `action`, that takes any of these actions. They are keyed by environment."""
    resolved = {name: _resolved(each, each.get("$defs", {})) for name, each in actions.items()}
    shapes = " ".join(f"For {name}: {_shape(each, depth_left=2)}." for name, each in resolved.items())
    description = _one_line(f"One action, as the rules describe it (? is optional). {shapes}")
    objects = all(form.get("type") == "object" for each in resolved.values() for form in _branches(each))
    hint, schema = (dict, {"type": "object"}) if objects else _type_hint({"anyOf": list(resolved.values())})
    return {"action": Argument(hint, schema, description, required=True)}


def _resolved(schema: Any, definitions: Schema, depth: int = 0) -> Any:
    """The schema with its references inlined."""
    if isinstance(schema, list):
        return [_resolved(each, definitions, depth) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if isinstance(reference := schema.get("$ref"), str):
        target = definitions.get(reference.rpartition("/")[2], {}) if depth < _MAX_DEPTH else {}
        beside = {key: value for key, value in schema.items() if key != "$ref"}
        return _resolved(target | beside, definitions, depth + 1)
    return {key: _resolved(value, definitions, depth) for key, value in schema.items() if key != "$defs"}


def _branches(schema: object) -> list[Schema]:
    """The alternatives that a value may take. Null is not one, since such a field is left out."""
    if not isinstance(schema, dict):
        return [{}]
    if "properties" not in schema and (forms := schema.get("oneOf") or schema.get("anyOf")):
        return [branch for form in forms for branch in _branches(form)]
    return [] if schema.get("type") == "null" else [schema]


def _choices(forms: list[Schema]) -> list[object]:
    if not all("const" in form or "enum" in form for form in forms):
        return []
    return list(dict.fromkeys(each for form in forms for each in form.get("enum") or [form["const"]]))


def _type_hint(schema: object) -> tuple[Any, Schema]:
    """The nearest type hint that Transformers can read, and the schema that it derives from that hint."""
    forms = _branches(schema)
    types = sorted({str(form.get("type")) for form in forms})
    if types in (["string"], ["integer"]) and (choices := _choices(forms)):
        return operator.getitem(Literal, tuple(choices)), {"type": types[0], "enum": choices}
    if types and set(types) <= _SCALARS.keys():
        hint = functools.reduce(operator.or_, (_SCALARS[name] for name in types))
        return hint, {"type": types if len(types) > 1 else types[0]}
    if types == ["array"]:
        hint, inner = _type_hint({"anyOf": [form.get("items", {}) for form in forms]})
        return (list[hint], {"type": "array", "items": inner}) if inner else (list, {"type": "array"})  # type: ignore[valid-type]
    if types == ["object"]:
        values = [
            value
            for form in forms
            for value in form.get("properties", {}).values() or [form.get("additionalProperties", {})]
        ]
        hint, inner = _type_hint({"anyOf": [_without_choices(form) for form in _branches({"anyOf": values})]})
        if inner:
            return dict[str, hint], {"type": "object", "additionalProperties": inner}  # type: ignore[valid-type]
        return dict, {"type": "object"}
    return Any, {}


def _without_choices(form: Schema) -> Schema:
    return {key: value for key, value in form.items() if key not in ("const", "enum")}


def _shape(schema: object, depth_left: int = _MAX_DEPTH) -> str:
    """A short description of a schema, such as `[{"product": string, "seller": "A"|"B"}]`."""
    forms = _branches(schema)
    if choices := _choices(forms):
        return "|".join(json.dumps(each, ensure_ascii=False) for each in choices)
    return " or ".join(dict.fromkeys(_form(form, depth_left) for form in forms)) or "null"


def _form(form: Schema, depth_left: int) -> str:
    if isinstance(form.get("items"), dict):
        many = len(_branches(form["items"])) > 1 and not _choices(_branches(form["items"]))
        return (
            "[object, ...]"
            if many and depth_left < _MAX_DEPTH
            else f"[{_shape(form['items'], depth_left)}, ...]"
        )
    if "properties" in form and depth_left:
        fields = (
            f'"{name}"{"?" * (name not in form.get("required", ()) and "const" not in field)}: '
            + _shape(field, depth_left - 1)
            for name, field in form["properties"].items()
        )
        return f"{{{', '.join(fields)}}}"
    if isinstance(values := form.get("additionalProperties"), dict) and values:
        return f"{{name: {_shape(values, depth_left)}, ...}}"
    return str(form.get("type", "any JSON"))


def _described(name: str, field: Schema) -> str:
    """An argument's description, which is never empty because Transformers would refuse that."""
    shape = "" if all(str(form.get("type")) in _SCALARS for form in _branches(field)) else _shape(field)
    if len(shape) > _MAX_SHAPE_CHARS:
        shape = _shape(field, depth_left=1)
    return f"{shape} {field['description']}".strip() or f"The {name.replace('_', ' ')}."


def _kind_in_words(tag: str, kind: Schema) -> str:
    others = ", ".join(name for name in kind["properties"] if name != tag)
    return f"{kind['properties'][tag]['const']}({others}) {kind.get('description', '')}"


def _one_line(text: str) -> str:
    """The text on one line, without words that Transformers would take for a docstring's heading."""
    text = " ".join(text.split())
    return text.replace("Returns:", "Returns").replace("Raises:", "Raises")
