"""How ``survrelief crosscheck`` shows its results."""

from typing import Any

from survrelief.cli.terminal import say, show_table


def show_crosscheck(cohort: str, rows: list[dict[str, Any]]) -> None:
    say(f"\n{cohort}")
    cells = [
        [
            row["model"] if not prefix else "",
            library,
            f"{row[prefix + 'c']:.4f}",
            f"{row[prefix + 'c_sd']:.4f}",
            f"{row[prefix + 'seconds']:.3f}",
            f"{row[prefix + 'megabytes']:.3f}",
        ]
        for row in rows
        for prefix, library in (("", "survrelief"), ("reference_", "scikit-survival"))
    ]
    show_table(["model", "library", "C", "SD over seeds", "seconds", "MB"], cells)
    for row in rows:
        say(
            f"  {row['model']}: risks have rank correlation {row['risk_correlation']:.4f}; "
            f"curves differ by {row['curve_gap']:.2g} on average."
        )
    if len(rows) == 1:
        say("  cox: not compared, since scikit-survival's is too slow on this many columns.")
    say(
        "  concordance: the two libraries differ by"
        f" {max(row['concordance_gap'] for row in rows):.2g} on the same risks."
    )
