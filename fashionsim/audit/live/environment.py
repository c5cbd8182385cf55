"""An audit episode on a live shop: the same commands and observations, and the shop's own worst issues."""

import os
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Self

from fashionsim.audit.command_base import CommandError, Edit
from fashionsim.audit.commands import TASKS, briefing
from fashionsim.audit.environment import AuditEnvironment, Outcome, PolicyFactory
from fashionsim.audit.faults import MAX_PRODUCTS, task_info
from fashionsim.audit.live import edits, journal
from fashionsim.audit.live.commands import (
    KINDS,
    LIVE_COMMANDS,
    LIVE_STANDARDS,
    allowed_kinds,
    missing_permission,
    objection,
    obstacle,
)
from fashionsim.audit.live.connection import Connection, Credentials, Refused
from fashionsim.audit.live.edits import Change, Writer, describe_change, entry_for
from fashionsim.audit.live.shop import ShopCache, ShopClient
from fashionsim.audit.merchant.rules import SHOP_RULES, scan_shop
from fashionsim.audit.merchant.shop_audit import Sales, ShopAudit, audit_of, checked_rules, ranked
from fashionsim.audit.models import AuditObservation
from fashionsim.audit.policies import ScriptedAgent, live_script
from fashionsim.audit.records import Changes, Collection, Record, Slot, Store, changes
from fashionsim.audit.rules import Findings
from fashionsim.audit.text import split_names
from fashionsim.core.errors import InputError, did_you_mean
from fashionsim.core.validation import checked_flag


class LiveEnvironment(AuditEnvironment):
    """An audit of the shop that the environment variables name. Each `reset` reads it afresh.

    Args:
        apply: Send the edits. Without it they change only the copy in memory.
        allow: The kinds of edit to permit, among prices, stock, images, status and orders.
        ignore: Rules whose issues are left out of the task.
        journal: Where to record the edits. The default is a new file under `journals/`.

    Attributes:
        edits: The edits made, or that a dry run would have made, since the last `reset`.
        notes: What was not checked, or is not in the task.
    """

    commands = LIVE_COMMANDS

    def __init__(
        self,
        task: str = "full_store_audit",
        *,
        apply: bool = False,
        allow: Iterable[str] | str = (),
        ignore: Iterable[str] | str = (),
        journal: str | os.PathLike[str] | None = None,
    ) -> None:
        if task not in TASKS:
            raise InputError(f"a live shop takes one of {', '.join(TASKS)}{did_you_mean(str(task), TASKS)}")
        apply = checked_flag("apply", apply)
        self._allowed, self._rules = allowed_kinds(split_names(allow)), checked_rules(split_names(ignore))
        self._connection = Connection(Credentials.from_variables(), writable=apply)
        self._apply_edits, self._journal = apply, journal
        self._writer: Writer | None = None
        self._shop_findings: Findings = {}
        self.edits: list[Change] = []
        self.notes: list[str] = []
        self._set_up(task_info(task, task), task, Store({}, {}, {}))

    @property
    def journal(self) -> Path | None:
        """The journal's path, once it holds an edit."""
        return self._writer.journal.path if self._writer and self._writer.journal.path.exists() else None

    def clone(self) -> Self:
        if self._apply_edits:
            raise InputError("a live shop cannot be cloned while its edits are applied: there is only one")
        clone = super().clone()
        clone.edits, clone.notes = list(self.edits), list(self.notes)
        return clone

    def _built_in(self) -> dict[str, PolicyFactory]:
        """`random` is left out, since the shop would accept some of its meaningless edits."""
        return {"pass": super()._built_in()["pass"], "heuristic": lambda task: ScriptedAgent(live_script)}

    def _begin(self, seed: int, episode: int) -> AuditObservation:
        shop = ShopClient(self._connection)
        if self._apply_edits and not self._writer:
            name = re.sub(r"[^\w-]", "", f"{shop.name.partition('.')[0]}-{journal.now()[:19]}")
            path = Path(self._journal or f"journals/{name}.jsonl").absolute()
            self._writer = Writer(shop, journal.Journal(path, shop.name))
        if len(products := list(islice(shop.products(), MAX_PRODUCTS + 1))) > MAX_PRODUCTS:
            raise InputError(
                f"{shop.name} is past an episode's limit of {MAX_PRODUCTS:,} products;"
                " `fashionsim audit --live` has no such limit"
            )
        self._cache = ShopCache(shop, products)
        self._store, self.edits = self._cache.store, []
        self._shop_findings, spec = _scan(self._store), TASKS[self._rules_name]
        worst, self.notes = self._worst(spec.categories, spec.issues), [*shop.notes]
        self.notes += self._exclusion_notes(spec.categories)
        # The lists show all of the shop's faults, so only a hint can tell which are the task's.
        self._spec = spec._replace(issues=len(worst), hints="commands")
        self._start(worst)
        rules = {name: rule.meaning for name, rule in SHOP_RULES.items() if rule.category in spec.categories}
        data = briefing(self._spec, LIVE_COMMANDS)
        data |= {"rules": rules, "required_metafields": {}, "standards": list(LIVE_STANDARDS)}
        barred = [kind for kind in KINDS if kind not in self._allowed]
        message = (
            f"This live shop has {len(products)} products. Repair its {len(worst)} worst issues within"
            f" {spec.steps} steps. query_store_health lists them."
            + f" Edits of {', '.join(barred)} are not allowed."
            * bool(barred)
        )
        return self._observe(0, message, data, None)

    def _candidates(self, categories: Container[str]) -> Iterator[tuple[Slot, str]]:
        """Yield the shop's issues, worst first, each with what keeps it out of the task, if anything."""
        for each in ranked(self._store, self._shop_findings.values()):
            if each.rule in self._rules and SHOP_RULES[each.rule].category in categories:
                yield each.slot, obstacle(each, self._store, self._allowed)

    def _worst(self, categories: Container[str], count: int) -> Findings:
        slots = (slot for slot, reason in self._candidates(categories) if not reason)
        return {slot: self._shop_findings[slot] for slot in islice(slots, count)}

    def _exclusion_notes(self, categories: Container[str]) -> list[str]:
        counts = Counter(reason for _, reason in self._candidates(categories) if reason)
        return [f"left out of the task, issues that {reason}: {count:,}" for reason, count in counts.items()]

    def _edit(self, edit: Edit, repeated: bool) -> Outcome:
        new = edit.edited(self._store)
        old, store, before = self._store.record(new.id), self._store.with_record(new), self._open_issues
        if not (changed := changes(old, new)):
            raise CommandError("that changes nothing")
        for slot in changed:
            if kind := missing_permission(slot.field, self._allowed):
                raise CommandError(
                    f"on a live shop, an edit of {kind} needs --allow {kind}. Nothing was saved"
                )
        if reason := objection(old, changed, store, self._shop_findings, _scan(store)):
            raise CommandError(f"{reason}. Nothing was saved")
        # A new image takes its alt text with it.
        sent = {
            slot: values for slot, values in changed.items() if (slot.field, values[0]) != ("alt_text", None)
        }
        if self._writer:
            self._send(self._writer, old, new, sent)
        else:
            self.edits += [describe_change(self._store, old, slot, *values) for slot, values in sent.items()]
            self._update_record(new)
        return self._saved(changed, before, repeated)

    def _send(self, writer: Writer, old: Record, new: Record, changed: Changes) -> None:
        """Send an edit one field at a time.

        Whatever happens, the episode goes on from what the shop then shows.
        """
        known, count = self._cache.nodes[old.id], len(self.edits)
        node, slot = known, next(iter(changed))
        try:
            node = self._cache.shop.fetch(known["id"])
            for slot, (was, value) in changed.items():
                change = describe_change(self._store, old, slot, was, value)
                entry = entry_for(self._cache, new, slot, was, value, change.name)
                # A draft that was on the online store's list is published as soon as it is active.
                if edits.current_value(node, entry) != entry.new:
                    node = writer.apply(entry, node)
                    self.edits.append(change)
        except Refused as refusal:
            self._update_record(self._cache.refreshed(old.id, node))
            self.notes.append(
                f"not saved: {describe_change(self._store, old, slot, *changed[slot])}: {refusal}"
            )
            saved = ", ".join(each.field for each in self.edits[count:])
            raise CommandError(f"{refusal}. {f'Only {saved}' if saved else 'Nothing'} was saved") from None
        record = self._cache.refreshed(old.id, node)
        if (
            isinstance(record, Collection)
            and isinstance(new, Collection)
            and Slot(old.id, "rules") in changed
        ):
            record = record._replace(members=new.members)  # Shopify fills it in a while later
        self._update_record(record)

    def _update_record(self, record: Record) -> None:
        self._store = self._store.with_record(record)
        self._shop_findings = _scan(self._store)
        self._open_issues = {
            slot: self._shop_findings[slot] for slot in self._ledger.issues if slot in self._shop_findings
        }


def _scan(store: Store) -> Findings:
    return {each.slot: each for each in scan_shop(store)}


def audit_live(
    ignore: Iterable[str] = (),
    *,
    include_archived: bool = False,
    sales: Sales | None = None,
    progress: Callable[[str], None] = lambda message: None,
) -> tuple[str, ShopAudit]:
    """Audit the shop that the environment variables name, read-only. Returns its name and its audit."""
    include_archived = checked_flag("include_archived", include_archived)
    rules, shop = checked_rules(ignore), ShopClient(Connection(Credentials.from_variables()))
    store = ShopCache(shop, shop.products(progress)).store
    findings = [each for each in scan_shop(store, include_archived) if each.rule in rules]
    return shop.name, audit_of(store, findings, shop.notes, include_archived, sales)
