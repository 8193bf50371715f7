"""XML, JSON and YAML from strangers: parsed as data only, with errors that give the line."""

import re
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import msgspec
import yaml

from yolokit.core.errors import YolokitError
from yolokit.core.text import read_text

Schema = TypeVar("Schema")

MAX_DOCUMENT_BYTES = 4 * 2**30  # COCO's train2017 has 450 MiB
_MAX_YAML_BYTES = 2 * 2**20
_MAX_YAML_DEPTH = 32
_LINE = " line"  # an attribute name that no document can hold


def read_xml(path: str) -> Element:
    """Return the root element. Entity declarations are refused; `line_of` works on the result."""
    builder, parser = TreeBuilder(), expat.ParserCreate()

    def start(tag: str, attributes: dict[str, Any]) -> None:
        attributes[_LINE] = parser.CurrentLineNumber
        builder.start(tag, attributes)

    def refuse_entity(*_: object) -> None:
        cause, remedy = "declares an XML entity, which labels never need", "Remove the DOCTYPE"
        raise YolokitError(cause, remedy, file=path, line=parser.CurrentLineNumber)

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(_declaration_first(read_text(Path(path), MAX_DOCUMENT_BYTES)), True)
    except expat.ExpatError as error:
        cause = f"is not valid XML ({expat.ErrorString(error.code)})"
        raise YolokitError(cause, "Export it again", file=path, line=error.lineno) from error
    return builder.close()


def _declaration_first(text: str) -> str:
    """XML forbids blank lines above its declaration. Moving them below keeps the numbering."""
    match = re.match(r"(\s+)(<\?xml[^>]*>)", text)
    return match[2] + match[1] + text[match.end() :] if match else text


def line_of(element: Element) -> int:
    """The line on which an element from `read_xml` starts."""
    return int(element.attrib[_LINE])


def read_json(path: str, schema: type[Schema], what: str) -> Schema:
    """Decode a file into `schema`. Fields that the schema lacks are skipped, never built."""
    text = read_text(Path(path), MAX_DOCUMENT_BYTES)
    try:
        return msgspec.json.decode(text, type=schema, strict=False)
    except RecursionError as error:
        raise YolokitError(f"is nested too deeply to be {what}", file=path) from error
    except msgspec.ValidationError as error:
        raise YolokitError(f"is not {what} ({error})", "Correct that entry", file=path) from error
    except msgspec.DecodeError as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        line = text.encode().count(b"\n", 0, int(offset[1])) + 1 if offset else None
        cause = f"is not valid JSON ({error})"
        raise YolokitError(cause, "Export it again", file=path, line=line) from error


def read_yaml(path: str) -> Any:
    """Return lists, dicts and strings only, so that classes called `no` or `007` stay so."""
    text = read_text(Path(path), _MAX_YAML_BYTES)
    try:
        _refuse_tags_and_depth(text, path)
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"is not valid YAML ({getattr(error, 'problem', None) or error})"
        line = mark.line + 1 if mark else None
        raise YolokitError(cause, "Correct that line", file=path, line=line) from error


def _refuse_tags_and_depth(text: str, path: str) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        line = event.start_mark.line + 1
        if tag := getattr(event, "tag", None):
            cause = f"has the YAML tag {tag!r}, and only plain values are read"
            raise YolokitError(cause, "Remove the tag", file=path, line=line)
        if depth > _MAX_YAML_DEPTH:
            raise YolokitError("is nested too deeply to describe a dataset", file=path, line=line)
