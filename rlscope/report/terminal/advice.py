"""Advice as plain text."""

import textwrap
from collections.abc import Callable, Mapping
from typing import Any

from rlscope.analysis.advice import findings, reason_not_judged

WIDTH = 100
LONGEST_TEXT = 600


def advice_lines(summary: Mapping[str, Any], printable: Callable[[str, int], str]) -> list[str]:
    found = findings(summary)
    if not found:
        reason = reason_not_judged(summary)
        return [f"No advice: {reason}." if reason else "No advice: no known bottleneck stands out."]
    notes = [] if summary["complete"] else ["from the part that was recorded"]
    notes += ["the ceilings overlap"] if len(found) > 1 else []
    lines = [f"Advice ({'; '.join(notes)})" if notes else "Advice"]
    for number, finding in enumerate(found, 1):
        lines.append(f"{number}. {finding.title}")
        texts = {
            "Evidence": finding.evidence,
            "Ceiling": finding.ceiling,
            "Change": finding.change,
            "Caution": finding.caution,
        }
        for label, text in texts.items():
            lead = f"   {label + ':':10}"
            lines += textwrap.wrap(
                printable(text or "", LONGEST_TEXT),
                WIDTH,
                initial_indent=lead,
                subsequent_indent=" " * len(lead),
                break_on_hyphens=False,
            )
    return lines
