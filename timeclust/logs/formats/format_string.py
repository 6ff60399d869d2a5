"""Compiling an Apache `LogFormat` or nginx `log_format` string, as it stands in the server's config."""

import re
from dataclasses import dataclass, replace

from timeclust.errors import OptionError
from timeclust.logs.formats.directives import Directive, Part, apache_directive, nginx_variable
from timeclust.logs.formats.layout import IDENTITY_SLOTS, Dialect, Escapes, names_field
from timeclust.logs.formats.names import is_about_servers
from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.program import Field

_APACHE_DIRECTIVE = re.compile(r"%([<>!,\d]*)(?:\{([^}]*)\})?([<>]?)(\^\w\w|.)")
_NGINX_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_STATEMENT = re.compile(
    rf"(?:(?i:LogFormat)\s+|(?:log_format\s+)?(?:[\w.-]+\s+)?(?:escape=(\w+)\s+)?)"
    rf"((?:{_QUOTED}\s*)+)(?:[\w.-]+\s*)?;?\s*(?:#.*)?",
    re.DOTALL,
)
_CUSTOM_LOG = re.compile(
    rf"(?i:CustomLog|GlobalLog)\s+(?:{_QUOTED}|\S+)\s+({_QUOTED}|[\w.-]+)(?:\s+\"?(?:env|expr)=.*)?", re.DOTALL
)
_PORT = re.compile(r"\$\w*port|%(?:\{\w+\})?p|%\{REMOTE_PORT\}e")
_CLIENT_NAME = re.compile(r"addr|anon|mask|(?<![a-z])ip|(?:client|real|remote)ip|client\b", re.IGNORECASE)
_ESCAPES = {"json": Escapes.JSON, "none": Escapes.NONE}
_CLOCK_SLOTS = range(op.YEAR, op.SECOND + 1)


@dataclass(frozen=True)
class Compiled:
    fields: list[Field]
    dialect: Dialect
    identity: int | None  # None when `--user-by` names no field of the format.
    url_marks: bytes  # Those of "?" and "#" that end the path.


def compile_format(text: str, user_by: str, ending: int = op.END) -> Compiled:
    pattern, escapes = _unquote(text)
    nginx = bool(_NGINX_VARIABLE.search(pattern))
    parts = _join_ports(_join_urls(_nginx_parts(pattern) if nginx else _apache_parts(pattern)))
    compiled = compile_parts(_with_mapped_client(_one_clock(parts)), ending, user_by, escapes)
    _require_essentials(compiled.fields, text)
    return compiled


def compile_parts(parts: list[Part], ending: int, user_by: str, escapes: Escapes) -> Compiled:
    parts, identity = _identify(_one_per_slot(parts), user_by)
    directives = [part for part in parts if isinstance(part, Directive)]
    slots = {directive.slot for directive in directives}
    decoded = [d for d in directives if d.decoded and d.slot == op.URL and op.REQUEST not in slots]
    marks = b"?#" if not decoded else b"?" if decoded[0].with_query else b""
    return Compiled([*fields_for(parts, escapes), Field(ending)], Dialect(escapes, bool(decoded)), identity, marks)


def without_custom_log(text: str) -> str:
    """The format, or format's name, that an Apache `CustomLog` statement gives. Any other text is left as it is."""
    statement = _CUSTOM_LOG.fullmatch(re.sub(r"\\\r?\n", "", text).strip())
    return statement[1] if statement else text


def _unquote(text: str) -> tuple[str, Escapes]:
    """The bare format, without the statement, quotes and escapes that a config file puts around it."""
    text = re.sub(r"\\\r?\n", "", text.lstrip("\ufeff").strip())
    if text.startswith("log_format"):
        text = re.sub(rf"({_QUOTED})|#.*", r"\1", text)
    escape = None
    if statement := _STATEMENT.fullmatch(text):
        strings = re.findall(_QUOTED, statement[2])
        # Several double-quoted strings and nothing else are a bare format whose every field is quoted.
        if len(strings) == 1 or not text.startswith('"') or text.endswith(";") or '\\"' in text:
            escape = statement[1]
            text = "".join(string[1:-1] for string in strings)
    text = re.sub(r"""\\(["'\\tn])""", lambda found: {"t": "\t", "n": ""}.get(found[1], found[1]), text).strip()
    if escape is None and text.startswith("{") and "$" in text:
        escape = "json"
    return text, _ESCAPES.get(escape or "", Escapes.SERVER)


def _apache_parts(pattern: str) -> list[Part]:
    parts: list[Part] = []
    position = 0
    for found in _APACHE_DIRECTIVE.finditer(pattern):
        meaning = apache_directive(found[1] + found[3], found[2] or "", found[4])
        parts.append(pattern[position : found.start()])
        parts += [part if isinstance(part, str) else replace(part, name=found[0]) for part in meaning]
        position = found.end()
    return [part for part in [*parts, pattern[position:]] if part]


def _nginx_parts(pattern: str) -> list[Part]:
    parts: list[Part] = []
    position = 0
    for found in _NGINX_VARIABLE.finditer(pattern):
        name = (found[1] or found[2]).lower()
        parts += [pattern[position : found.start()], replace(nginx_variable(name), name=f"${name}")]
        position = found.end()
    return [part for part in [*parts, pattern[position:]] if part]


def _join_urls(parts: list[Part]) -> list[Part]:
    """`%U%q` and `$uri$is_args$args` are one URL, and unread fields with nothing between them are one."""
    joined: list[Part] = []
    for part in parts:
        last = joined[-1] if joined else ""
        if isinstance(last, Directive) and isinstance(part, Directive):
            in_url = last.slot == op.URL and (part.slot == op.QUERY or part.name == "$is_args")
            unread = all(each.reads <= op.LIST and each.slot == op.IGNORED for each in (last, part))
            if in_url:
                joined[-1] = replace(last, with_query=True)
            if in_url or unread:
                continue
        joined.append(part)
    return joined


def _join_ports(parts: list[Part]) -> list[Part]:
    """An address, a colon and a port are one field, since an IPv6 address has colons of its own."""
    joined: list[Part] = []
    for part in parts:
        address = joined[-2] if len(joined) > 1 and joined[-1] == ":" else ""
        is_port = isinstance(part, Directive) and _PORT.fullmatch(part.name)
        if is_port and isinstance(address, Directive) and address.slot in (op.CLIENT, op.FORWARDED):
            joined[-2:] = [replace(address, detail=address.detail | op.WITH_PORT)]
        else:
            joined.append(part)
    return joined


def _with_mapped_client(parts: list[Part]) -> list[Part]:
    """Where no directive is a client, it is the first variable that is named like one, as $remote_addr_anon is."""
    directives = [part for part in parts if isinstance(part, Directive)]
    if any(each.slot in (op.CLIENT, op.FORWARDED) for each in directives):
        return parts
    unread = [each for each in directives if each.slot == op.IGNORED and each.reads <= op.LIST]
    named = [each for each in unread if _CLIENT_NAME.search(each.name) and not is_about_servers((each.name,))]
    return [replace(part, slot=op.CLIENT) if named and part is named[0] else part for part in parts]


def _is_time(part: Part) -> bool:
    return isinstance(part, Directive) and (
        op.CLF_TIME <= part.reads <= op.FRACTION or op.YEAR <= part.slot <= op.EPOCH
    )


def _one_clock(parts: list[Part]) -> list[Part]:
    """Use the request's start where it is logged, and its duration only to get back from its end."""
    has_start = any(isinstance(part, Directive) and _is_time(part) and not part.at_end for part in parts)

    def needless(part: Part) -> bool:
        return has_start and isinstance(part, Directive) and (part.at_end or part.reads == op.DECIMAL)

    return [Directive(op.TEXT, detail=op.ELASTIC) if needless(part) else part for part in parts]


def _one_per_slot(parts: list[Part]) -> list[Part]:
    best: dict[int, tuple[int, int]] = {}
    for index, part in enumerate(parts):
        if isinstance(part, Directive) and op.IGNORED < part.slot <= op.STATUS:
            best[part.slot] = min(best.get(part.slot, (part.rank, index)), (part.rank, index))
    n_forwarded = sum(isinstance(part, Directive) and part.slot == op.FORWARDED for part in parts)

    def placed(part: Directive, is_best: bool) -> Directive:
        if part.slot == op.FORWARDED and n_forwarded > 1:
            # Any of them may be empty, so the scanner chooses line by line.
            choice = op.BEST_FORWARDED if is_best else op.SPARE_FORWARDED
            return replace(part, slot=op.IGNORED, detail=part.detail | choice)
        return part if is_best else replace(part, slot=op.IGNORED)

    return [
        placed(part, best[part.slot][1] == index) if isinstance(part, Directive) and part.slot in best else part
        for index, part in enumerate(parts)
    ]


def _identify(parts: list[Part], user_by: str) -> tuple[list[Part], int | None]:
    for index, part in enumerate(parts):
        if isinstance(part, Directive) and part.reads <= op.CELL and names_field(user_by, part.name):
            slot = part.slot or op.IDENTITY
            return [*parts[:index], replace(part, slot=slot), *parts[index + 1 :]], slot
    return parts, IDENTITY_SLOTS.get(user_by)


def _require_essentials(directives: list[Field], text: str) -> None:
    slots = {directive.slot for directive in directives}
    chosen = any(directive.reads <= op.LIST and directive.detail & op.BEST_FORWARDED for directive in directives)
    whole_time = op.EPOCH in slots or any(directive.reads in (op.CLF_TIME, op.STAMP) for directive in directives)
    needs = {
        "a client (%h or $remote_addr)": chosen or slots & {op.CLIENT, op.FORWARDED, op.IDENTITY},
        "a time from the year to the second (%t or $time_local)": whole_time or slots >= set(_CLOCK_SLOTS),
        "a request (%r or $request)": slots & {op.REQUEST, op.URL},
    }
    if missing := [need for need, met in needs.items() if not met]:
        raise OptionError(f"--log-format lacks {' and '.join(missing)}: {text}")


def fields_for(parts: list[Part], escapes: Escapes) -> list[Field]:
    """Give each directive the literal text that follows it."""
    directives = [Directive(op.NOTHING)]
    literals = [""]
    for part in parts:
        if isinstance(part, str):
            literals[-1] += part
        else:
            directives.append(part)
            literals.append("")
    fields = []
    for directive, literal, following in zip(directives, literals, [*directives[1:], None], strict=True):
        detail = directive.detail
        if directive.reads <= op.LIST:
            if not literal and following is not None:
                literal = _start_of(following, directive)
                detail = detail | op.PEEK
            elif literal.startswith('"'):
                detail |= op.ELASTIC | (0 if escapes is Escapes.NONE else op.ESCAPED)
            elif not literal and directive.slot not in (op.AGENT, op.REQUEST):
                detail &= ~op.ELASTIC
        fields.append(Field(directive.reads, directive.slot, literal.encode(errors="surrogateescape"), detail))
    return fields if literals[0] else fields[1:]


def _start_of(following: Directive, directive: Directive) -> str:
    """What parts two fields that have no literal between them, as in `$host$request_uri`."""
    if following.name in ("$request_uri", "$uri", "$document_uri", "%U"):
        return "/"
    raise OptionError(f"--log-format: nothing separates {directive.name} from {following.name}")
