"""Layouts for formats that have no name here, made from a sample of their lines."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from timeclust.logs.formats import json_lines
from timeclust.logs.formats.columns import (
    SEPARATORS,
    Column,
    Token,
    columns_by_name,
    columns_by_place,
    json_fields,
    text_fields,
)
from timeclust.logs.formats.directives import MARKING_HEADERS, Directive, Part
from timeclust.logs.formats.format_string import Compiled, compile_parts
from timeclust.logs.formats.json_keys import ACCESS_LOGGER, Server
from timeclust.logs.formats.layout import Dialect, Escapes, Layout
from timeclust.logs.formats.looks import look_of, time_parts
from timeclust.logs.formats.names import USUAL_NAMES, Name, plain
from timeclust.logs.formats.roles import Roles, Unclear, give_roles
from timeclust.logs.formats.rows import OMITTED
from timeclust.logs.formats.wrappers import mentions_request
from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.program import assemble

TEXT = "text"
JSON = "json"
# Lines of text may be split in this many ways, as when a field is left out where it is empty.
MOST_SHAPES = 12

# An error log's lines can name a client, a request and a code too.
_SEVERITY = re.compile(rb"\[(?:\w*:(?:info|trace\d)|(?:\w*:)?(?:emerg|alert|crit|error|warn|notice|debug))\]")
_SLOTS = {
    "client": op.CLIENT,
    "forwarded": op.FORWARDED,
    "auth": op.AUTH,
    "site": op.SITE,
    "method": op.METHOD,
    "url": op.URL,
    "line": op.REQUEST,
    "query": op.QUERY,
    "referrer": op.REFERRER,
    "agent": op.AGENT,
}
_DETAILS = {"size": op.BYTES} | {role: detail for role, (detail, _) in MARKING_HEADERS.items()}
_TRUE = ("true", "1", "True")
_FALSE = ("false", "0", "False")
# CDNs also log a request as it passes from one of their servers to another. For each key that tells those entries
# apart, best first, these are the values of a visitor's own request, and the others in the same spelling.
_KINDS = {
    "clientrequestsource": (("eyeball",), ()),  # Cloudflare, as are the next two.
    "workersubrequest": (_FALSE, _TRUE),
    "parentrayid": (("00",), ()),
    "fastlyisedge": (_TRUE, _FALSE),
    "isreceivedfromclient": (_TRUE, _FALSE),  # Azure Front Door.
}
# Under these names a server may log the path decoded.
_BARE_PATHS = ("path", "uri", "documenturi", "csuristem")


def layout_by_look(lines: list[bytes], user_by: str, given: Mapping[str, str], *, only_json: bool = False) -> Layout:
    """Raises Unclear if the lines do not show how to read them. `given` names the fields of some roles."""
    entries = list(filter(None, map(json_fields, lines)))
    entries = list(filter(_has_target, entries)) or entries
    n_text = sum(not line.lstrip().startswith(b"{") and mentions_request(line) for line in lines)
    if len(entries) > n_text or only_json:
        return _json_layout(columns_by_name(entries), user_by, given)
    problems = []
    for separator in SEPARATORS:
        try:
            return _text_layout([line for line in lines if not _SEVERITY.search(line)], separator, user_by, given)
        except Unclear as problem:
            problems.append(problem)
    raise max(problems, key=lambda problem: len(str(problem)))


def _has_target(fields: list[Token]) -> bool:
    return any(look_of(field.value) in ("request", "path", "url") for field in fields)


def _escapes(roles: Roles) -> Escapes:
    """IIS, and Azure after it, write an agent's spaces as plus signs."""
    agents = [agent for column in roles.get("agent", []) for agent in column.given]
    return Escapes.PLUS if any("/5.0+(" in agent for agent in agents) else Escapes.SERVER


def _time_parts(column: Column, separator: str = "") -> list[Part]:
    return time_parts(next((value for value in column.given if look_of(value) == "time"), ""), separator)


def _json_layout(columns: list[Column], user_by: str, given: Mapping[str, str]) -> Layout:
    roles = give_roles(columns, given)
    keys = {role: [column.name for column in chosen] for role, chosen in roles.items()}
    # A key that is left out where it is empty may not be in the sample.
    seen = {plain(column.name[0]) for column in columns}
    for role in ("forwarded", "auth", "site", "query", "referrer", "agent", *MARKING_HEADERS):
        usual = [prefix + name for name in USUAL_NAMES[role].split() for prefix in ("http_", "")]
        keys[role] = keys.get(role, []) + [(name,) for name in usual if plain(name) not in seen]
    keys["kind"], visitors_kind = next(_kinds(columns), ([], ""))
    server = Server(
        keys,
        needed="time url status" if "status" in roles else "time url",
        defaults={"referrer": OMITTED, "status": "200"},
        dialect=Dialect(_escapes(roles)),
        visitors_kind=visitors_kind,
    )
    layout = json_lines.json_layout(server, JSON, user_by, _time_parts(roles["time"][0]))
    if "query" in roles and plain(roles["url"][0].name[-1]) in _BARE_PATHS:
        layout = replace(layout, program=layout.program._replace(fragment_mark=ord("\n"), may_be_decoded=True))
    return replace(layout, roles=frozenset(roles), request_id=_repeated_id(columns, roles))


def _kinds(columns: list[Column]) -> Iterator[tuple[list[Name], str]]:
    """Each key that marks a visitor's own request, and its value there."""
    for key, (own, others) in _KINDS.items():
        for column in columns:
            if plain(column.name[-1]) == key and column.given:
                spelling = dict(zip(others, own, strict=False)) | {value: value for value in own}
                yield [column.name], spelling.get(column.given[0], own[0])
    for column in columns:
        if column.name == ("logger",) and any(value.startswith("http.") for value in column.given):
            yield [column.name], ACCESS_LOGGER


def _repeated_id(columns: list[Column], roles: Roles) -> str:
    """The key of a request's id, if a request can have several entries: on Vercel, one for each line that it prints."""
    for ids in roles.get("request_id", []):
        requests = [(each, url) for each, url in zip(ids.values, roles["url"][0].values, strict=True) if len(each) > 1]
        has_messages = any(plain(column.name[-1]) in ("message", "msg") for column in columns)
        if (has_messages and len(set(requests)) < len(requests)) or ("deploymentId",) in [c.name for c in columns]:
            return ids.name[-1]
    return ""


def _text_layout(lines: list[bytes], separator: str, user_by: str, given: Mapping[str, str]) -> Layout:
    by_shape = defaultdict[tuple[str, ...], list[list[Token]]](list)
    for fields in filter(None, (text_fields(line, separator) for line in lines)):
        by_shape[tuple(re.sub(" +", " ", field.before) for field in fields)].append(fields)
    shapes = [alike for alike in by_shape.values() if any(map(_has_target, alike))]
    shapes.sort(key=len, reverse=True)
    read = list[tuple[Roles, Compiled]]()
    problems = list[Unclear]()
    for alike in shapes[:MOST_SHAPES]:
        try:
            roles = give_roles(columns_by_place(alike), given)
        except Unclear as problem:
            problems.append(problem)
            continue
        read.append((roles, compile_parts(*_parts(alike, roles, separator), user_by, _escapes(roles))))
    if not read:
        raise problems[0] if problems else Unclear("")
    roles, usual = read[0]
    # A line can also match a shape that is only the start of its own.
    alternatives = sorted((_strict(compiled.fields) for _, compiled in read), key=len, reverse=True)
    program = assemble(alternatives, usual.identity or op.IGNORED)
    return Layout(TEXT, program, usual.dialect, has_identity=usual.identity is not None, roles=frozenset(roles))


def _strict(fields: list[op.Field]) -> list[op.Field]:
    """With no quoted field that runs on past its closing quote, and so takes in the fields of another shape."""
    return [
        replace(field, detail=field.detail & ~op.ELASTIC)
        if field.reads <= op.LIST and field.detail & op.ESCAPED
        else field
        for field in fields
    ]


def _parts(lines: list[list[Token]], roles: Roles, separator: str) -> tuple[list[Part], int]:
    """The format of lines that are split alike, and how it ends."""
    role_at = {column.place: (role, column) for role, columns in roles.items() for column in columns}
    *columns, ends = zip(*lines, strict=True)
    has_open_agent = any(
        not field.is_quoted and separator in field.value
        for agent in roles.get("agent", [])
        for field in columns[agent.place]
    )
    # What follows the last field that is read may vary, unless it takes all the fields to tell where one ends.
    n_needed = 1 + max(place for place, fields in enumerate(columns) if place in role_at or fields[0].name)
    is_whole = separator != " " or has_open_agent or n_needed == len(columns)
    parts: list[Part] = []
    for place, fields in enumerate(columns if is_whole else columns[:n_needed]):
        role, column = role_at.get(place, ("", None))
        quote = '"' if all(field.is_quoted for field in fields) else ""
        if role == "time" and column:
            reads = [Directive(op.ISO_TIME)] if "date" in roles else _time_parts(column, separator)
        else:
            rank = roles[role].index(column) if column else 0
            reads = [_directive(role, fields, rank, separator, has_open_agent)]
        parts += [*_literal(fields), quote, *reads, quote]
    if not is_whole:
        closing, space, _ = columns[n_needed][0].before.partition(" ")
        return [*parts, closing + space, Directive(op.TEXT)], op.END
    last = parts[-2]
    if separator != " " and not (parts[-1] or ends[0].before) and isinstance(last, Directive) and last.reads <= op.CELL:
        # So that a line with a separator inside a field has one field too many, and is not misread.
        return [*parts[:-2], replace(last, detail=last.detail | op.OR_END), separator], op.EXACT_END
    return [*parts, ends[0].before], op.EXACT_END


def _literal(fields: tuple[Token, ...]) -> list[Part]:
    """The text before a column, where any run of spaces stands for those that pad it."""
    texts = {field.before for field in fields}
    if len(texts) == 1 and "  " not in fields[0].before:
        return [fields[0].before]
    first, *rest = re.split(" +", fields[0].before)
    parts: list[Part] = [first]
    for piece in rest:
        parts += [" ", Directive(op.SPACES), piece]
    return parts


def _directive(role: str, fields: tuple[Token, ...], rank: int, separator: str, has_open_agent: bool) -> Directive:
    if role == "status":
        return Directive(op.NUMBER, op.STATUS)
    if role == "date":
        return Directive(op.ISO_DATE)
    n_quoted = sum(field.is_quoted for field in fields)
    is_one_word = not n_quoted and all(" " not in field.value.replace(", ", "") for field in fields)
    # Some logs quote a value only where it needs it, which the sample may not have shown.
    may_need_quotes = role in ("url", "query", "referrer", "agent") and not has_open_agent
    if n_quoted == len(fields) or (role == "agent" and has_open_agent and not n_quoted):
        reads = op.TEXT
    else:
        reads = op.LIST if is_one_word and separator == " " and not may_need_quotes else op.CELL
    detail = op.ELASTIC if role == "agent" and has_open_agent else _DETAILS.get(role, 0)
    return Directive(reads, _SLOTS.get(role, op.IGNORED), detail, rank, name="".join(fields[0].name))
