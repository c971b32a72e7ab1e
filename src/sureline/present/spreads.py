"""Random effects in tables and in words: how they spread, and each level's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sureline.formatting import format_number
from sureline.language import _, joined
from sureline.model import Model
from sureline.present.documents import Cell, Line, fixed
from sureline.present.terminal import paragraphs, screen, table_lines

if TYPE_CHECKING:
    import polars as pl


def spread_table(model: Model) -> list[list[str]]:
    """Each effect shows its correlations with those above it. Some columns may be empty."""
    rows: list[list[str]] = [
        [_("group"), _("levels"), _("random effect"), _("SD"), _("share of variance"), _("correlation")]
    ]
    shares = model.icc or {}
    for spread in model.spreads:
        group, correlations = spread.grouping, list(spread.correlations())
        for k, (name, sd) in enumerate(zip(group.names, spread.sd.tolist(), strict=True)):
            own = joined(
                _("{value:.2f} with {name}", value=value, name=first)
                for first, second, value in correlations
                if second == name and value is not None
            )
            start = ["", ""] if k else [group.name, f"{group.n_levels:,}"]
            rows.append([*start, name, format_number(sd), f"{shares[group.name]:.1%}" if shares else "", own])
    if (residual := model.findings.goodness.residual_sd) is not None:
        rest = f"{1 - sum(shares.values()):.1%}" if shares else ""
        rows.append([_("residual"), "", "", format_number(residual), rest, ""])
    return rows


def spread_sentences(model: Model) -> list[str]:
    """What a reader needs to take the figures rightly."""
    if not model.spreads:
        return []
    if model.family.is_quadratic:
        return [_("The log-likelihood, AIC and BIC are those of maximum likelihood, so that models can be compared.")]
    return [_("Coefficients and ratios hold within a level. The SDs and shares are on the link's scale.")]


def spread_lines(models: Sequence[Model]) -> list[Line]:
    """For a paper: a cell for each model."""
    found = list(map(_figures, models))
    lines = []
    for heading in dict.fromkeys(heading for each in found for heading in each):
        lines.append(Line([heading], is_heading=True))
        for name in dict.fromkeys(name for each in found for name in each.get(heading, ())):
            cells = [each.get(heading, {}).get(name, "") for each in found]
            lines.append(Line([name, *cells], indented=True))
    if lines and any(residuals := [each.findings.goodness.residual_sd for each in models]):
        cells = ["" if each is None else _sd_cell(each) for each in residuals]
        lines.append(Line([_("Residual SD"), *cells]))
    return lines


def _figures(model: Model) -> dict[str, dict[str, Cell]]:
    found: dict[str, dict[str, Cell]] = {}
    for spread in model.spreads:
        group = spread.grouping
        own = found[_("Random effects of {group}", group=group.name)] = {_("Levels"): fixed(group.n_levels, 0)}
        for name, sd in zip(group.names, spread.sd.tolist(), strict=True):
            own[_("SD of {name}", name=name)] = _sd_cell(sd)
        for first, second, value in spread.correlations():
            own[_("Correlation of {first} and {second}", first=first, second=second)] = fixed(value, 2)
        if shares := model.icc:
            own[_("Share of variance (ICC)")] = fixed(shares[group.name], 2)
    return found


def _sd_cell(sd: float) -> Cell:
    """With three digits."""
    return fixed(sd, max(2 - int(f"{sd:e}".partition("e")[2]), 0) if sd else 0)


@dataclass(frozen=True)
class LevelTable:
    """Every level's effects."""

    frame: "pl.DataFrame"

    def to_dict(self) -> dict[str, Any]:
        return {"levels": self.frame.to_dicts()}

    def __str__(self) -> str:
        header = [_("group"), _("level"), _("random effect"), _("estimate"), _("std err")]
        rows = ([*row[:3], *map(format_number, row[3:])] for row in self.frame.iter_rows())
        fact = _(
            "Each estimate is a level's difference from the fixed coefficient. The less a level's rows tell, the "
            "nearer to zero it is drawn."
        )
        return screen(table_lines([header, *rows]), paragraphs([fact]))
