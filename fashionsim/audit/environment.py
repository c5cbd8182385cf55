"""The audit environment, its shaped reward and its commentary."""

import copy
import random
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, ClassVar, Self

from pydantic.json_schema import JsonSchemaValue

from fashionsim.audit import policies
from fashionsim.audit.command_base import Command, CommandError, Edit, Query, lookup_product
from fashionsim.audit.commands import (
    COMMANDS,
    TASKS,
    Commands,
    briefing,
    health,
    hint_for,
    params_schema,
    parse_command,
)
from fashionsim.audit.faults import Paths, load_task
from fashionsim.audit.models import AuditAction, AuditObservation
from fashionsim.audit.records import Changes, Product, Slot, Store, changes
from fashionsim.audit.rules import Finding, Findings, rescan
from fashionsim.audit.text import quote_value
from fashionsim.commentary import Account, Commentator, Quote
from fashionsim.core.environment import Environment, TaskInfo
from fashionsim.core.errors import InputError
from fashionsim.core.tasks import Task
from fashionsim.core.validation import mistakes_in
from fashionsim.core.wording import counted
from fashionsim.policies.lookup import find_policy

EFFICIENCY = 0.01
PARTIAL_FIX = 0.03
DISCOVERY = 0.02
QUERY = -0.005
FAILED_MUTATION = -0.01
REPETITION = -0.02
REGRESSION = -0.15

RewardParts = dict[str, float]
"""A step's reward, split into named components."""

Outcome = tuple[str, dict[str, object], RewardParts]
"""A command's message, data and reward."""
PolicyFactory = Callable[[TaskInfo], Callable[[AuditObservation], AuditAction]]


class RewardLedger:
    """Computes the shaped reward, and remembers what it has paid so that nothing is rewarded twice.

    Discovering or partly fixing an issue earns an advance, which is deducted from the reward for fixing it,
    or taken back when the episode ends.
    """

    def __init__(self, issues: Iterable[Slot]) -> None:
        self.issues = tuple(issues)
        self.unpaid = dict.fromkeys(self.issues, 0.0)
        """The advance paid so far on each issue that has never been fixed."""
        self._attempted: set[Slot] = set()
        self._opened: set[str] = set()
        self._actions: set[Hashable] = set()

    def copy(self) -> Self:
        clone: Self = copy.copy(self)
        clone.unpaid, clone._attempted = dict(self.unpaid), set(self._attempted)
        clone._opened, clone._actions = set(self._opened), set(self._actions)
        return clone

    def repeats(self, action: Hashable) -> bool:
        """Record the action, and return whether it was taken before."""
        repeated = action in self._actions
        self._actions.add(action)
        return repeated

    def failure(self, repeated: bool) -> RewardParts:
        return {"repetition": REPETITION} if repeated else {"failed_mutation": FAILED_MUTATION}

    def query(self, opened: str | None, repeated: bool) -> RewardParts:
        rewards = {"repetition": REPETITION} if repeated else {"query": QUERY}
        if opened is not None and opened not in self._opened:
            self._opened.add(opened)
            issue = next((slot for slot in self.unpaid if slot.record == opened), None)
            if issue and not repeated:
                self.unpaid[issue] += DISCOVERY
                rewards["discovery"] = DISCOVERY
        return rewards

    def edit(
        self, touched: Collection[Slot], before: Findings, after: Findings, repeated: bool
    ) -> RewardParts:
        fixed = [slot for slot in self.unpaid if slot not in after]
        rewards = {"fix": sum(1 / len(self.issues) - self.unpaid.pop(s) for s in fixed)} if fixed else {}
        if repeated:
            return rewards | {"repetition": REPETITION}
        if unopened := sum(slot.record not in self._opened for slot in fixed):
            rewards["efficiency"] = EFFICIENCY * unopened
        if attempted := [slot for slot in touched if slot in self.unpaid and slot not in self._attempted]:
            self._attempted.update(attempted)
            for slot in attempted:
                self.unpaid[slot] += PARTIAL_FIX
            rewards["partial_fix"] = PARTIAL_FIX * len(attempted)
        if created := len(after.keys() - before.keys()):
            rewards["regression"] = REGRESSION * created
        elif before.keys() == after.keys() and not any(slot in before for slot in touched):
            rewards["failed_mutation"] = FAILED_MUTATION
        return rewards

    def close(self) -> RewardParts:
        """Take back the advances on issues that were never fixed."""
        advanced = sum(self.unpaid.values())
        return {"advances_returned": -advanced} if advanced else {}


class AuditEnvironment(Environment[AuditAction, AuditObservation]):
    """A store with faults to repair. `catalog` is a Shopify export, or several, to build it from."""

    action_type = AuditAction
    observation_type = AuditObservation
    commands: ClassVar[Commands] = COMMANDS

    def __init__(self, task: Task = "product_listing_qa", catalog: Paths | None = None) -> None:
        info, rules_name, self._pool = load_task(task, catalog)
        self._set_up(info, rules_name, self._pool.clean)

    def _set_up(self, info: TaskInfo, rules_name: str, store: Store) -> None:
        super().__init__(info)
        self._rules_name, self._spec, self._store = rules_name, TASKS[rules_name], store
        self._start({})

    def _start(self, issues: Findings) -> None:
        self._open_issues, self._ledger, self._return = issues, RewardLedger(issues), 0.0

    @classmethod
    def action_schema(cls) -> JsonSchemaValue:
        """`oneOf` has a branch for each command, whose `params` is a schema that stands alone."""
        branches = []
        for name in COMMANDS:
            params = params_schema(name, cls.commands)
            branch = {"title": name, "description": params.pop("description"), "type": "object"}
            branch["properties"] = {"command": {"type": "string", "const": name}, "params": params}
            branch["required"] = ["command", "params"] if "required" in params else ["command"]
            branches.append(branch)
        return {
            "title": "AuditAction",
            "description": AuditAction.__doc__,
            "type": "object",
            "properties": {
                "command": {"type": "string", "enum": list(COMMANDS)},
                "params": {"type": "object"},
            },
            "required": ["command"],
            "oneOf": branches,
        }

    @property
    def store(self) -> Store:
        """The store as it is now. An agent sees it only through queries."""
        return self._store

    @property
    def open_issues(self) -> Findings:
        """The task's unfixed issues and any regressions. An agent sees them only through queries."""
        return self._open_issues

    def hint(self, finding: Finding) -> dict[str, object]:
        """Describe an issue as `query_store_health` does, in a task that lists its issues."""
        return hint_for(finding, self._store, with_command=self._spec.hints == "commands")

    def totals(self) -> dict[str, float]:
        self._require_episode()
        fixed, regressions, score = self._progress()
        return {
            "return": self._return,
            "score": score,
            "issues_fixed": fixed,
            "issues_remaining": len(self._open_issues),
            "regressions": regressions,
            "steps_used": self._step_count,
        }

    def grade(self) -> dict[str, Any]:
        return super().grade() | {"total_issues": self._spec.issues}

    def pass_action(self) -> AuditAction:
        return AuditAction(command="query_store_health")

    def example_action(self) -> AuditAction:
        return AuditAction(command="query_products")

    def player(self, policy: object) -> Callable[[AuditObservation], AuditAction]:
        """A policy of your own is `policy(task_info) -> act`, where `act(observation)` gives an action."""
        self._require_episode()
        act = find_policy(policy, self._built_in())(self.task)
        if not callable(act):
            raise InputError(f"policy {policy!r} must take the task and return act(observation) -> action")
        return lambda observation: self.parse_action(act(observation))

    def _built_in(self) -> dict[str, PolicyFactory]:
        return {
            "pass": lambda task: lambda observation: self.pass_action(),
            "random": lambda task: policies.RandomAgent(self._new_rng("policy", self._seed, self._episode)),
            "heuristic": lambda task: policies.ScriptedAgent(),
        }

    def clone(self) -> Self:
        clone: Self = copy.copy(self)
        clone._ledger = self._ledger.copy()
        return clone

    def _new_rng(self, purpose: str, seed: int, episode: int) -> random.Random:
        return random.Random(f"{self._rules_name} {purpose} {seed} {episode}")

    def _begin(self, seed: int, episode: int) -> AuditObservation:
        spec, rng = self._spec, self._new_rng("issues", seed, episode)
        self._store, issues = self._pool.sample(spec.categories, spec.issues, rng)
        self._start(issues)
        message = (
            f"This store of {len(self._store.products)} products has {spec.issues} issues. "
            f"Repair them within {spec.steps} steps. query_store_health gives their {spec.hints}."
        )
        return self._observe(0, message, briefing(spec), None)

    def _apply(self, action: AuditAction) -> AuditObservation:
        message, data, rewards = self._execute(action)
        step = self._step_count + 1
        if step == self._spec.steps:
            rewards |= self._ledger.close()
        self._return += sum(rewards.values())
        if "repetition" in rewards:
            message += " This repeats an earlier action."
        return self._observe(step, message, data, rewards)

    def _execute(self, action: AuditAction) -> Outcome:
        repeated = None
        try:
            command = parse_command(action.command, action.params, self.commands)
            repeated = self._ledger.repeats(self._action_key(command))
            if isinstance(command, Edit):
                return self._edit(command, repeated)
            if isinstance(command, Query):
                return *command.answer(self._store), self._ledger.query(command.opens(self._store), repeated)
            return *health(self._spec, self._store, self._open_issues), self._ledger.query(None, repeated)
        except CommandError as error:
            if repeated is None:
                repeated = self._ledger.repeats(hash((action.command, repr(sorted(action.params.items())))))
            message = f"Failed: {error}.".encode(errors="backslashreplace").decode()
            return message, {}, self._ledger.failure(repeated)

    def _action_key(self, command: Command) -> tuple[type, str]:
        """Return a key that is equal for equivalent actions, however they name a product or a default."""
        params = dict(vars(command))
        if "compare_at_price" in command.model_fields_set:  # Here alone, null differs from left out.
            params["compare_at_price"] = params["compare_at_price"] or 0
        if params.get("product_id") and (product := lookup_product(self._store, params["product_id"])):
            params["product_id"] = product.id
        return type(command), repr(params)

    def _edit(self, edit: Edit, repeated: bool) -> Outcome:
        new = edit.edited(self._store)
        old, store, before = self._store.record(new.id), self._store.with_record(new), self._open_issues
        changed, after = changes(old, new), rescan(before, store, old)
        if not changed:
            raise CommandError("that changes nothing")
        self._check_edit(changed, store, after)
        self._store, self._open_issues = store, after
        return self._saved(changed, before, repeated)

    def _saved(self, changed: Changes, before: Findings, repeated: bool) -> Outcome:
        """Describe and reward an edit that has been saved."""
        after = self._open_issues
        notes = [
            *(f"Resolved {each.rule}." for slot, each in before.items() if slot not in after),
            *(
                f"Still faulty: {after[slot].message}."
                for slot in changed
                if slot in before and slot in after
            ),
            *(f"New issue: {each.message}." for slot, each in after.items() if slot not in before),
        ]
        # The old values are what an agent needs to undo a regression.
        regressed = after.keys() - before.keys()
        notes += [
            f"Previous {slot.field}: {quote_value(was)}." for slot, (was, _) in changed.items() if regressed
        ]
        message = " ".join(["Saved.", *(notes or ["It touched nothing faulty."])])
        return message, {}, self._ledger.edit(changed, before, after, repeated)

    def _check_edit(self, changed: Changes, store: Store, after: Findings) -> None:
        """Refuse the whole edit if any part is not a plausible repair, or if it only masks an issue."""
        before = self._open_issues
        for slot, (old, new) in changed.items():
            if objection := self._pool.checker.objection(slot, old, new, store, before, after):
                raise CommandError(f"{objection}. Nothing was saved")
        for slot in self._ledger.unpaid:
            untouched = slot not in after and slot not in changed
            if untouched and ("price" in slot.field or after.keys() - before.keys()):
                raise CommandError("that would hide another issue without repairing it. Nothing was saved")

    def _progress(self) -> tuple[int, int, float]:
        """Return the number of issues fixed, the number of open regressions, and the score."""
        issues = self._ledger.issues
        still_open = sum(slot in self._open_issues for slot in issues)
        fixed, regressions = len(issues) - still_open, len(self._open_issues) - still_open
        return fixed, regressions, max(fixed - regressions, 0) / len(issues) if issues else 1.0

    def _observe(
        self, step: int, message: str, data: dict[str, object], rewards: RewardParts | None
    ) -> AuditObservation:
        fixed, regressions, score = self._progress()
        steps = self._spec.steps
        return AuditObservation(
            message=message,
            data=data,
            issues_remaining=len(self._open_issues),
            issues_fixed=fixed,
            total_issues=self._spec.issues,
            store_health_score=score,
            available_commands=list(COMMANDS),
            task_name=self._rules_name,
            done=not self._open_issues or step == steps,
            reward=0.0 if rewards is None else sum(rewards.values()),
            metadata={"step": step, "max_steps": steps, "regressions": regressions, "rewards": rewards or {}},
        )


class AuditCommentator(Commentator[AuditEnvironment, AuditAction, AuditObservation]):
    """Tells a person the audit's goal, and the current status of the issues that they have been shown."""

    def __init__(self, env: AuditEnvironment, opening: AuditObservation) -> None:
        super().__init__(env, opening)
        self._listed: Findings = {}
        """The issues that the last `query_store_health` listed.

        Replies to edits have told their status since.
        """

    def goal(self) -> str:
        return (
            f"Repair all {counted(self.opening.total_issues, 'issue')} within "
            f"{counted(self.env.task.max_steps, 'step')} and cause no new ones, for a score of 1."
        )

    def account(self, before: AuditObservation, action: AuditAction, after: AuditObservation) -> Account:
        if "issues" in after.data:
            self._listed = dict(
                sorted(self.env.open_issues.items(), key=lambda each: (each[1].rule, each[0]))
            )
        verdict = []
        if after.done and (regressions := after.metadata["regressions"]):
            verdict.append(f"Your edits left {counted(regressions, 'new issue')}, and each cancels a fix.")
        return Account(verdict=verdict)

    def details(self, now: AuditObservation) -> dict[str, object]:
        return {"issues": [self._issue_status(slot) for slot in self._listed]}

    def quote(self, action: AuditAction, now: AuditObservation) -> Quote:
        """Check an action against the published schema alone, since looking at the store costs a step."""
        try:
            parse_command(action.command, action.params, self.env.commands)
        except CommandError as refusal:
            return Quote(mistakes=mistakes_in(refusal, action.params, ["params"]))
        return Quote()

    def _issue_status(self, slot: Slot) -> dict[str, object]:
        env = self.env
        finding = env.open_issues.get(slot, self._listed[slot])
        hint = env.hint(finding)
        return {
            **hint,
            "key": " ".join(slot),
            "fixed": slot not in env.open_issues,
            "texts": self._texts(slot),
        }

    def _texts(self, slot: Slot) -> dict[str, str | list[str]]:
        """Return the text that a repair would overwrite, by parameter name, so that a person can edit it."""
        record_id, field, part = slot
        product = self.env.store.record(record_id)
        if not isinstance(product, Product):
            return {}
        if field in ("description", "seo_title", "seo_description"):
            return {field: getattr(product, field)}
        if field == "alt_text":
            return {field: next((image.alt_text for image in product.images if image.id == part), "")}
        return {field: list(product.tags)} if field == "tags" else {}
