"""Turns the ledger of a finished script into its analysis."""

from collections.abc import Iterable

from msgspec.structs import replace
from sqlglot import exp

from upriver.model.analysis import Analysis, Definition, Flow, Input, Join, SqlGap, Write
from upriver.model.graph import Column, Ref
from upriver.sql.fingerprint import fingerprint
from upriver.sql.parsing import Printer
from upriver.sql.query import effects
from upriver.sql.query.relations import ROWS, STAR, Doubt, Flows, Origin, Relation, Site, Table, Value, add_flows
from upriver.sql.query.resolver import Change
from upriver.sql.script.passing import pass_through_dropped
from upriver.sql.script.session import Entry, Session
from upriver.sql.text.lexer import Fragment


def summarize(session: Session) -> Analysis:
    catalog = session.catalog
    _bind_target(session)
    catalog.settle()
    for table, name in catalog.swaps:
        change = Change(Table(name), "overwrite", table.relation())
        session.ledger.append(Entry(change, Fragment("", 1), {}, ()))
    pass_through_dropped(session)
    return _Summary(session).analysis()


def _bind_target(session: Session) -> None:
    """Makes the last bare query the definition of the table that was asked about."""
    catalog, target = session.catalog, session.catalog.target
    if target is None or any(entry.change.table and entry.change.table.ref == target for entry in session.ledger):
        return
    table = catalog.lasting(target)
    last = next((entry for entry in reversed(session.ledger) if entry.bare), None)
    if last is None:
        session.gaps = [(doubt, known or table) for doubt, known in session.gaps]
        if not session.gaps:
            message = f"No statement defines {target.name}. Supply the query that does, or declare its lineage."
            session.gaps.append((Doubt("no-query", message, 1), table))
        return
    made = last.change.table = Table(target, created=True, written=True)
    relation = last.change.relation
    if not relation.unknown:
        made.set_columns([field.name for field in relation.fields])
        made.defined, made.starred = True, relation.starred
    catalog.made.append(made)
    session.gaps = [(doubt, known or table) for doubt, known in session.gaps]


class _Summary:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.printer = Printer(session.dialect)
        self.gaps: dict[SqlGap, None] = {}
        self.reported: set[Doubt] = set()
        self.tables = dict(session.catalog.met)
        self._spellings: dict[Table, dict[str, str]] = {}

    def analysis(self) -> Analysis:
        session, catalog = self.session, self.session.catalog
        writes: dict[Write, None] = {}
        reads: dict[Input, None] = {}
        passing = []
        for entry in session.ledger:
            table = entry.change.table
            if table is None:
                reads.update(dict.fromkeys(self._inputs(entry)[0]))
            elif not _lasts(table):
                passing.append(entry)
            elif not entry.superseded:
                writes[self._write(entry, table)] = None
        self._dead_ends(passing, reads, writes)
        for doubt, table in session.gaps:
            if table is not None and _lasts(table):
                self._gap(doubt, table)
            elif doubt not in self.reported:
                self._gap(doubt, None)
        definitions = {table.ref: self._definition(table) for table in catalog.made if _lasts(table)}
        joins, comments = self._joins(), self._comments()
        self.tables.update(dict.fromkeys([*definitions, *(new for _, new in catalog.renames)]))
        return Analysis(
            dialect=session.dialect.name,
            tables=tuple(sorted(self.tables, key=str)),
            writes=tuple(writes),
            reads=tuple(reads),
            definitions=tuple(definition for definition in definitions.values() if definition),
            alterations=tuple(dict.fromkeys(replace(change, table=table.ref) for table, change in session.alterations)),
            renames=tuple(catalog.renames),
            drops=tuple(dict.fromkeys(catalog.drops)),
            conditional_drops=tuple(table.ref for table in catalog.dropped_in_branch if table.ref in catalog.drops),
            joins=joins,
            foreign_keys=tuple(dict.fromkeys((table.ref, key) for table, key in session.foreign_keys if _lasts(table))),
            comments=comments,
            procedures=tuple(session.procedures.items()),
            calls=tuple(session.calls),
            gaps=tuple(sorted(self.gaps, key=lambda gap: gap.line or 0)),
            forms=tuple({table.ref: table.form for table in catalog.made if table.form and _lasts(table)}.items()),
            made_if_absent=tuple(table.ref for table in catalog.made if table.guarded and _lasts(table)),
            dropped_if_there=tuple(
                table.ref for table in catalog.found if table.guarded and table.ref in catalog.drops
            ),
            only_tends=bool(session.only_tends) and not (writes or reads or self.gaps or session.calls),
        )

    def _dead_ends(self, entries: list[Entry], reads: dict[Input, None], writes: Iterable[Write]) -> None:
        """What went into a temp table or a variable and no further was still read."""
        if not entries:
            return
        shown = {source.table for source in (*reads, *(source for write in writes for source in write.inputs))}
        for entry in entries:
            entry.doubts = [doubt for doubt in entry.doubts if doubt not in self.reported]
            if entry.doubts or any(table.ref not in shown for table, _ in entry.named):
                entry.change = Change(None, "create", entry.change.relation)
                reads.update(dict.fromkeys(self._inputs(entry)[0]))

    def _write(self, entry: Entry, table: Table) -> Write:
        change = entry.change
        inputs, complete = self._inputs(entry)
        self.tables[table.ref] = None
        return Write(
            target=table.ref,
            operation=change.operation,
            inputs=inputs,
            kind=table.kind,
            line=entry.called_at or entry.fragment.line,
            fingerprint=fingerprint(entry.fragment.text) if entry.fragment.text else None,
            positional=change.relation.positional,
            complete=complete,
            conditional=entry.conditional,
            partitioning=change.partitioning,
            columns=tuple(dict.fromkeys(self._spell(table, name) for name in change.listed)),
        )

    def _inputs(self, entry: Entry) -> tuple[tuple[Input, ...], bool]:
        """An entry's inputs, and whether they are complete. Notes its gaps on the way."""
        target, relation, named = entry.change.table, entry.change.relation, entry.named
        flows: dict[Table, list[Flow]] = {}
        whole: Flows = dict(relation.rows)
        used: set[Origin] = set()
        doubts = list(entry.doubts)
        for name, value in _merged(relation):
            column = name if target is None else self._spell(target, name)
            sites = _sites(value) if value.parts else {}
            for origin, effect in value.flows.items():
                if effect & effects.LASTING:
                    whole[origin] = whole.get(origin, 0) | effect
                if effect & (effects.DIRECT | effects.ON_COLUMN):
                    used.add(origin)
                    site = sites.get(origin, value.site)
                    self._column_flows(flows.setdefault(origin[0], []), entry, origin, column, effect, site)
        for origin, effect in whole.items():
            table_flows = flows.setdefault(origin[0], [])
            if origin[1] != ROWS and self._table_flows(table_flows, entry, origin, effect, origin in used):
                used.add(origin)
        _mark_deciding(flows, whole)
        for origin, line in named.items():
            if origin[1] != ROWS and origin not in used:
                flow = Flow(origin[1], None, "REFERENCE", line=entry.called_at or line)
                flows.setdefault(origin[0], []).append(flow)
            elif origin[0] is not target or entry.change.operation not in ("update", "delete", "merge"):
                flows.setdefault(origin[0], [])
        doubts += _unlisted(entry, flows)
        if namesakes := self.session.catalog.namesakes:
            doubts += [_namesake(entry, table) for table in flows if table.ref in namesakes and not table.written]
        if entry.change.listed:
            doubts += self._missing_columns(entry)
        for doubt in doubts:
            self._gap(doubt._replace(line=entry.called_at or doubt.line), target)
            self.reported.add(doubt)
        by_name: dict[Ref, list[Flow]] = {}
        for table, table_flows in flows.items():
            by_name.setdefault(table.ref, []).extend(table_flows)
        self.tables.update(dict.fromkeys(by_name))
        return tuple(Input(ref, tuple(found)) for ref, found in by_name.items()), not doubts

    def _column_flows(
        self, flows: list[Flow], entry: Entry, origin: Origin, column: str, effect: int, site: Site | None
    ) -> None:
        text = self.printer.text(site.node) if site and type(site.node) is not exp.Column else None
        line = entry.called_at or (site.line if site else entry.fragment.line)
        named = origin in entry.named
        if effect & effects.DIRECT:
            cast = self.printer.text(site.node.args["to"]) if site and isinstance(site.node, exp.Cast) else None
            cast = None if cast == "UNKNOWN" else cast  # A template gives the type.
            kinds = effects.subtypes(effect & effects.DIRECT)
            hashed, summed = not effect & effects.CLEAR, not effect & effects.SINGLE
            flows.append(Flow(origin[1], column, "DIRECT", kinds, text, line, cast, hashed, summed, named))
        if effect & effects.ON_COLUMN:
            kinds = effects.subtypes(effect & effects.ON_COLUMN)
            flows.append(Flow(origin[1], column, "INDIRECT", kinds, text, line, named=named))

    def _table_flows(self, flows: list[Flow], entry: Entry, origin: Origin, effect: int, used: bool) -> bool:
        """Adds an origin's effects on the whole table. Returns whether it has any."""
        line = entry.called_at or entry.named.get(origin, entry.fragment.line)
        named = origin in entry.named
        shaping = effect & effects.ON_TABLE
        if not shaping and not used and not effect & effects.LOOSE:
            shaping |= effects.GROUP_BY if effect & effects.DEDUPLICATES else 0
            shaping |= effects.JOIN if effect & effects.MULTIPLIES else 0
        if shaping:
            flows.append(Flow(origin[1], None, "INDIRECT", effects.subtypes(shaping), None, line, named=named))
        if effect & effects.LOOSE:
            flows.append(Flow(origin[1], STAR, "DIRECT", line=line, named=named))
        return bool(shaping or effect & effects.LOOSE)

    def _missing_columns(self, entry: Entry) -> list[Doubt]:
        table = entry.change.table
        if table is None or table.columns is None or table.kind == "file":
            return []
        missing = ", ".join(name for name in dict.fromkeys(entry.change.listed) if not table.column(name))
        message = f"The known schema of {table.ref.name} lacks {missing}. Refresh it, or correct the statement."
        return [Doubt("unknown-column", message, entry.fragment.line)] if missing else []

    def _spell(self, table: Table, name: str) -> str:
        if table not in self._spellings:
            given = self.session.catalog.schemas(table.ref) or ()
            self._spellings[table] = {column.lower(): column for column in given} | {c: c for c in given}
        spellings = self._spellings[table]
        return spellings.get(name) or spellings.get(name.lower()) or table.column(name) or name

    def _gap(self, doubt: Doubt, target: Table | None) -> None:
        tables = tuple(dict.fromkeys(table.ref for table in doubt.tables if _lasts(table)))
        self.tables.update(dict.fromkeys((*tables, target.ref) if target else tables))
        ref = target.ref if target else None
        self.gaps[SqlGap(doubt.kind, doubt.message, doubt.line, ref, tables, doubt.columns)] = None

    def _definition(self, table: Table) -> Definition | None:
        if not table.defined:
            return None
        names = (table.columns or {}).values()
        columns = tuple([Column(self._spell(table, name), table.types.get(name.lower())) for name in names])
        return Definition(table.ref, columns, table.kind, tuple(dict.fromkeys(_given(table.starred))))

    def _comments(self) -> tuple[tuple[Ref, str | None, str], ...]:
        """A table that is dropped or made anew loses those that it had."""
        newest = {table.ref: table for table in self.session.catalog.made if _lasts(table)}
        found = tuple(
            (table.ref, column, text)
            for (table, _), (column, text) in self.session.comments.items()
            if _lasts(table) and not table.dropped and newest.get(table.ref, table) is table
        )
        self.tables.update(dict.fromkeys(table for table, _, _ in found))
        return found

    def _joins(self) -> tuple[Join, ...]:
        joins: dict[frozenset[tuple[Ref, str]], Join] = {}
        for (left, one), (right, other) in self.session.joins:
            if _lasts(left) and _lasts(right) and (left.ref, one) != (right.ref, other):
                joins.setdefault(
                    frozenset({(left.ref, one), (right.ref, other)}), Join(left.ref, one, right.ref, other)
                )
        return tuple(joins.values())


def _mark_deciding(flows: dict[Table, list[Flow]], whole: Flows) -> None:
    """Marks the edges of the columns whose bearing on the number of rows has no edge of its own."""
    deciding = {o for o, effect in whole.items() if effect & effects.ON_COUNT and not effect & effects.ON_TABLE}
    for table in {table for table, _ in deciding}:
        flows[table] = [
            replace(flow, decides_rows=True) if flow.target and (table, flow.source) in deciding else flow
            for flow in flows[table]
        ]


def _lasts(table: Table) -> bool:
    return table.content is None and not table.external and not (table.created and table.dropped)


def _given(tables: Iterable[Table]) -> list[Ref]:
    """The tables among and behind these whose columns came from outside the script."""
    refs, seen, pending = [], set(), list(tables)
    while pending:
        table = pending.pop(0)
        if table not in seen:
            seen.add(table)
            pending += table.starred if table.defined else ()
            refs += [table.ref] if _lasts(table) and not table.defined else []
    return refs


def _merged(relation: Relation) -> list[tuple[str, Value]]:
    """One value for each name, as both arms of a MERGE may fill a column."""
    merged = [(name, value) for name, value, _ in relation.fields]
    if len(dict(merged)) == len(merged):
        return merged
    groups: dict[str, list[Value]] = {}
    for name, value, _ in relation.fields:
        groups.setdefault(name, []).append(value)
    merged.clear()
    for name, values in groups.items():
        flows: Flows = {}
        for value in values if len(values) > 1 else ():
            add_flows(flows, value.flows)
        merged.append((name, values[0] if len(values) == 1 else Value(flows, parts=values)))
    return merged


def _sites(value: Value) -> dict[Origin, Site]:
    """For each origin of a union, the expression in the first branch that has it."""
    sites: dict[Origin, Site] = {}
    seen = set()
    pending = [value]
    while pending:
        part = pending.pop()
        if id(part) not in seen:
            seen.add(id(part))
            pending.extend(reversed(part.parts))
            if part.site is not None:
                sites.update((origin, part.site) for origin in part.flows if origin not in sites)
    return sites


def _namesake(entry: Entry, table: Table) -> Doubt:
    message = f"{table.ref.name} may be the script's temp table of that name. Name its schema where it is made."
    return Doubt("unknown-temp-table", message, entry.fragment.line)


def _unlisted(entry: Entry, flows: dict[Table, list[Flow]]) -> list[Doubt]:
    """A doubt for each table that a star stands for, and for each whose columns go who knows where."""
    doubts = []
    loading = entry.change.operation != "create"
    for table, found in flows.items():
        if not (stars := [flow for flow in found if flow.source == STAR or flow.target == STAR]):
            continue
        name = table.ref.name
        if table.kind == "file":  # A load says all that can be said of a file: its columns become the table's.
            stars = [flow for flow in stars if flow.target == STAR and not loading]
        if any(flow.source == STAR for flow in stars):
            message = f"The columns of {name} are not known, so a star over it cannot be listed. Supply its schema."
            doubts.append(Doubt("unknown-schema", message, stars[0].line or 1, (table,)))
        elif stars and not entry.doubts:
            message = f"Cannot tell which columns are made from {name}.{stars[0].source}. List them in the statement."
            doubts.append(Doubt("unknown-output", message, stars[0].line or 1, (table,)))
    return doubts
