"""All that is public is recorded in `surface.txt`, a fact on each line. `python -m tests.test_surface` adds new ones.

A release may add lines. It may never lose one, since a program may rely on it.
"""

import inspect
import json
import re
from pathlib import Path

import click
import msgspec
import yaml

import upriver
from tests.test_docs import commands_of
from upriver.assistant.calls import input_schema
from upriver.assistant.tools import TOOLS
from upriver.cli.main import cli
from upriver.client.track.tracker import Tracker
from upriver.config import settings
from upriver.config.template import Setup
from upriver.model.messages import SetAside
from upriver.model.upkeep import Copied
from upriver.server import openapi
from upriver.server.graphql.schema import schema as graphql_schema
from upriver.server.metrics import Metrics
from upriver.server.routes import BROWSER, ENDPOINTS
from upriver.sources.plugins import ENTRY_POINT_GROUP

ROOT = Path(__file__).resolve().parent.parent
RECORD = Path(__file__).with_name("surface.txt")
UNPROMISED = "/api/v1/page/", "/assets/"


def commands():
    for name, command in commands_of(cli):
        yield f"command {name}"
        arguments = [each for each in command.params if isinstance(each, click.Argument)]
        for place, each in enumerate(arguments, 1):
            yield f"command {name} argument {place}{'...' * (each.nargs != 1)}{' optional' * (not each.required)}"
        for each in (each for each in command.params if each not in arguments):
            takes = "" if each.is_flag else " VALUE" + "..." * each.multiple
            for flag in (*each.opts, *each.secondary_opts):
                yield f"command {name} {flag}{takes}{' required' * each.required}"
                yield from (f"command {name} {flag} {choice}" for choice in getattr(each.type, "choices", ()))


def signature(name, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    positional = [each for each in parameters if each.kind != each.KEYWORD_ONLY]
    needed = [each.name for each in parameters if each.default is each.empty and each.kind != each.VAR_POSITIONAL]
    yield f"python {name} needs ({', '.join(needed)})"
    for each in parameters:
        place = f" at {positional.index(each) + 1}" if each in positional else ""
        yield f"python {name} takes {each.replace(annotation=each.empty)}{place}"


def python():
    for name in upriver.__all__:
        value = getattr(upriver, name)
        yield f"python {name}"
        if inspect.isfunction(value) or name.endswith("Workspace"):
            yield from signature(name, value)
        if inspect.isclass(value):
            bases = {base.__name__ for base in value.__mro__[1:]}.intersection(upriver.__all__)
            yield from (f"python {name} is a {base}" for base in bases)
    for owner in upriver.Workspace, upriver.TrackedRun, Tracker:
        for name, member in inspect.getmembers(owner):
            if not name.startswith("_"):
                named = f"{owner.__name__}.{name}"
                yield from signature(named, member) if callable(member) else [f"python {named}"]


def kind_of(schema):
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2].strip("_")
    if "allOf" in schema:  # An answer, and what paging adds to it.
        return kind_of(schema["allOf"][0])
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(sorted(set(map(kind_of, options))))
    if isinstance(inner := schema.get("items") or schema.get("additionalProperties"), dict):
        return f"{schema['type']} of ({kind_of(inner)})"
    return schema.get("type", "string" if "enum" in schema else "any")


def parts_of(schema):
    yield schema
    for value in schema.values() if isinstance(schema, dict) else schema:
        if isinstance(value, dict | list):
            yield from parts_of(value)


def facts(subject, schema):
    yield f"{subject}: {kind_of(schema)}"
    yield from (f"{subject} may be {word}" for part in parts_of(schema) if "enum" in part for word in part["enum"])


def shapes(label, used, known):
    """Those of the known shapes that can be reached from what is used."""
    waiting, seen = [used], set()
    while waiting:
        parts = (part for part in parts_of(waiting.pop()) if isinstance(part, dict))
        names = {part["$ref"].rpartition("/")[2] for part in parts if "$ref" in part}
        for name in (names & known.keys()) - seen:
            seen.add(name)
            waiting.append(known[name])
            for field, schema in known[name].get("properties", {}).items():
                yield from facts(f"{label} {name.strip('_')}.{field}", schema)


def routes():
    document = json.loads(openapi.document())
    paths = {path: verbs for path, verbs in document["paths"].items() if not path.startswith(UNPROMISED)}
    yield from (
        f"route {each.verb} {each.path} needs {each.role}"
        for each in ENDPOINTS + BROWSER
        if not each.path.startswith(UNPROMISED)
    )
    for path, verbs in paths.items():
        for verb, operation in verbs.items():
            route = f"route {verb.upper()} {path}"
            for parameter in operation.get("parameters", ()):
                yield from facts(f"{route} ?{parameter['name']}", parameter["schema"])
            for side, body in ("takes", operation.get("requestBody")), ("gives", operation["responses"].get("200")):
                for content in (body or {}).get("content", {}).values():
                    yield f"{route} {side} {kind_of(content.get('schema', {}))}"
    yield from shapes("json", [paths, document["components"]["responses"]], document["components"]["schemas"])


def local_answers():
    """Those of the commands that no route gives."""
    used, known = msgspec.json.schema_components([Copied, SetAside, Setup])
    yield from shapes("json", list(used), known)


def graphql():
    """Its other types are made from the JSON's shapes, as this one of them and its page are."""
    for name in "Query", "AssetNode", "Walk", "Trace", "Edge", "EdgePage":
        for field, about in graphql_schema().type_map[name].fields.items():
            yield f"graphql {name}.{field}: {about.type}"
            yield from (f"graphql {name}.{field}({key}: {value.type})" for key, value in about.args.items())


def the_rest():
    for name, tool in TOOLS.items():
        yield from (f"mcp {name} {key}: {kind_of(value)}" for key, value in input_schema(tool)["properties"].items())
    keys = msgspec.json.schema(settings._File)
    yield from shapes("setting", {"$ref": keys["$ref"]}, keys["$defs"])
    yield from (f"variable {name}" for name in variables())
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    yield from (f"action {side} {name}" for side in ("inputs", "outputs") for name in action[side])
    yield from (f"hook {hook['id']}" for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text()))
    yield from (f"metric {name}" for name in re.findall(r"# TYPE (upriver\w+ \w+)", Metrics().text().decode()))
    yield f"entry point {ENTRY_POINT_GROUP}"


def variables():
    code = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    return set(re.findall(r'"(UPRIVER_[A-Z_]+)"', code))


def surface():
    return {line for part in (commands, python, routes, local_answers, graphql, the_rest) for line in part()}


def recorded():
    return set(RECORD.read_text().splitlines())


def test_nothing_public_is_lost_or_public_by_accident():
    now, promised = surface(), recorded()
    assert sorted(promised - now) == [], "Programs may rely on these."
    assert sorted(now - promised) == [], "If these are meant to be public, run `python -m tests.test_surface`."


def test_every_variable_is_documented():
    manual = (ROOT / "docs/settings.md").read_text()
    assert [name for name in variables() if f"`{name}" not in manual] == []


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | surface())))
