"""What an import did."""

from dataclasses import dataclass, field
from datetime import datetime

from ..model.items import JsonObject, NewItem, Rejected
from ..model.wording import counted


@dataclass
class ImportReport:
    """In a dry run, the counts are what the import would do. `columns` maps each column's name to its use."""

    added: int = 0
    rejected: list[Rejected] = field(default_factory=list)
    skipped_duplicates: int = 0
    skipped_not_new: int = 0
    repeated: bool = False
    dry_run: bool = False
    columns: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    preview: list[NewItem] = field(default_factory=list, repr=False)

    def summary(self, most_refusals: int = 20) -> str:
        """The report for a person to read. It leaves out the preview, so that it can go in a log."""
        added = counted(self.added, "item")
        if self.repeated:
            return f"An earlier try of this import added {added}. Nothing more was added."
        lines = [f"Dry run: would add {added}." if self.dry_run else f"Added {added}."]
        if self.skipped_duplicates:
            lines.append(f"Skipped {counted(self.skipped_duplicates, 'row')} whose reference is already in the queue.")
        if self.skipped_not_new:
            lines.append(f"Skipped {counted(self.skipped_not_new, 'exported row')} whose status is not New.")
        by_use: dict[str, list[str]] = {}
        for name, use in self.columns.items():
            by_use.setdefault("not used" if use == "ignore" else use, []).append(repr(name))
        if by_use:
            lines += ["Columns:", *(f"  {use}: {', '.join(names)}" for use, names in by_use.items())]
        lines += self.notes
        if self.rejected:
            lines.append(f"Refused {counted(len(self.rejected), 'row')}:")
            lines += [f"  {refusal}" for refusal in self.rejected[:most_refusals]]
            if len(self.rejected) > most_refusals:
                lines.append(f"  and {len(self.rejected) - most_refusals:,} more.")
        return "\n".join(lines)

    def to_json(self) -> JsonObject:
        return vars(self) | {
            "rejected": [
                {
                    "line": refusal.line,
                    "column": getattr(refusal.error, "field", None),
                    "reference": refusal.reference,
                    "error": str(refusal.error),
                }
                for refusal in self.rejected
            ],
            "preview": [
                {
                    "line": item.line,
                    "reference": item.reference,
                    "priority": str(item.priority),
                    "deadline": _iso(item.deadline),
                    "postpone_until": _iso(item.postpone_until),
                    "data": item.data,
                }
                for item in self.preview
            ],
        }


def _iso(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None
