"""`audit`."""

from cinncache.analysis.audit import Audit
from cinncache.render.formats import Document, evidence_json
from cinncache.render.layout import Table, fields, paragraphs, plural, remarks, some, wrap


def text(result: Audit) -> str:
    count = plural(len(result.findings), "finding") if result.findings else "No findings"
    blocks = [
        wrap(finding.message, f"{finding.kind}: ", "  ")
        + fields(
            [
                ("hash", finding.fusion_hash),
                ("groups", some(finding.groups, 8) or None),
                *(("" if number else "differs", detail) for number, detail in enumerate(finding.details)),
                ("evidence", some([f"{item} ({item.role})" for item in finding.evidence], 8)),
            ]
        )
        for finding in result.findings
    ]
    heading = f"{count}; the ops of {plural(result.compared, 'group')} were checked for collisions."
    return paragraphs([heading], *blocks, remarks("hint", result.hints))


def document(result: Audit) -> Document:
    findings = [
        {
            "kind": finding.kind,
            "hash": finding.fusion_hash,
            "groups": finding.groups,
            "message": finding.message + (f" ({'; '.join(finding.details)})" if finding.details else ""),
            "details": finding.details,
            "evidence": evidence_json(finding.evidence),
        }
        for finding in result.findings
    ]
    return {"findings": findings, "hints": result.hints}


def table(result: Audit) -> Table:
    rows = [
        (
            f.kind,
            f.fusion_hash,
            " ".join(f.groups),
            f.message,
            "; ".join(f.details),
            " ".join(map(str, f.evidence)),
        )
        for f in result.findings
    ]
    return Table(("kind", "hash", "groups", "message", "details", "evidence"), rows)
