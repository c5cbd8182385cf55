"""An audit in words, and the issues that the player has been told of, as they stand now."""

from typing import Any

from fashionsim.audit.briefing import health
from fashionsim.audit.commands import parse_command
from fashionsim.audit.environment import AuditEnvironment
from fashionsim.audit.models import AuditAction, AuditObservation
from fashionsim.audit.params import CommandError
from fashionsim.audit.records import Product, Slot
from fashionsim.audit.rules import Findings
from fashionsim.commentary import Account, Commentator, Quote, counted
from fashionsim.mistakes import mistakes_in


class AuditCommentator(Commentator[AuditEnvironment, AuditAction, AuditObservation]):
    def __init__(self, env: AuditEnvironment, opening: AuditObservation) -> None:
        super().__init__(env, opening)
        self._listed: Findings = {}
        """By the last `query_store_health`. Each edit's reply has told what became of them since."""

    def goal(self) -> str:
        return (
            f"Repair all {counted(self.opening.total_issues, 'issue')} within "
            f"{counted(self.env.task.max_steps, 'step')} and cause no new ones, for a score of 1."
        )

    def account(self, before: AuditObservation, action: AuditAction, after: AuditObservation) -> Account:
        if "issues" in after.data:
            self._listed = dict(sorted(self.env._found.items(), key=lambda each: (each[1].rule, each[0])))
        verdict = []
        if after.done and (regressions := after.metadata["regressions"]):
            verdict.append(f"Your edits left {counted(regressions, 'new issue')}, and each cancels a fix.")
        return Account(verdict=verdict)

    def details(self, now: AuditObservation) -> dict[str, Any]:
        return {"issues": [self._as_it_stands(slot) for slot in self._listed]}

    def quote(self, action: AuditAction, now: AuditObservation) -> Quote:
        """It goes by the published schema alone, since looking at the store costs a step."""
        try:
            parse_command(action.command, action.params, self.env.commands)
        except CommandError as refusal:
            return Quote(mistakes=mistakes_in(refusal, action.params, ["params"]))
        return Quote()

    def _as_it_stands(self, slot: Slot) -> dict[str, Any]:
        env = self.env
        finding = env._found.get(slot, self._listed[slot])
        (hint,) = health(env._terms, env._store, {slot: finding})[1]["issues"]
        return {**hint, "key": " ".join(slot), "fixed": slot not in env._found, "texts": self._texts(slot)}

    def _texts(self, slot: Slot) -> dict[str, str | list[str]]:
        """What a repair would overwrite whole, by its parameter's name, so that a person can edit it."""
        record_id, field, part = slot
        product = self.env._store.record(record_id)
        if not isinstance(product, Product):
            return {}
        if field in ("description", "seo_title", "seo_description"):
            return {field: getattr(product, field)}
        if field == "alt_text":
            return {field: next((image.alt_text for image in product.images if image.id == part), "")}
        return {field: list(product.tags)} if field == "tags" else {}
