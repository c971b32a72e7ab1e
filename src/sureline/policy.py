"""The sizes at which a fit changes its method, and with it what the user is told. Tests move them."""

from dataclasses import dataclass

MAX_DEGREE = 30

VERSION = "0.3.0.dev0"  # the build reads it from here


@dataclass
class Policy:
    most_terms: int = 5000
    # With a penalty: the columns of an array or a sparse matrix, named terms, and coefficients over all classes.
    most_penalised_terms: int = 2**20
    most_named_terms: int = 100_000
    most_penalised_coefficients: int = 4_000_000
    most_gathered_values: int = 250_000_000  # of a wide table that is not in memory
    banded_terms: int = 1000  # a tuned or sparse ridge keeps its covariance up to here
    most_classes: int = 100
    most_other_levels: int = 10_000  # absorbed besides the largest column's, or random effects that cross it
    most_effects: int = 30  # random ones, for each level of a grouping
    most_level_cells: int = 200_000_000  # its levels x the terms, and beside a penalty x those too
    many_levels: int = 256  # from here a category is eliminated, and its intervals are Wald's unless asked otherwise
    # Up to both, the sample is the whole table, and Newton's method runs to the tighter tolerance.
    small_rows: int = 50_000
    small_cells: int = 2_000_000
    sample_rows: int = 20_000  # at least, of a larger table, unless it is very wide
    every_digit_cells: int = 200_000  # least squares is refined to the last digit while that takes milliseconds
    # An estimator keeps a copy of so small a table until its summary is asked for, while all such copies stay few.
    draft_cells: int = 500_000
    all_drafts_cells: int = 5_000_000
    most_drafts: int = 100  # since a curve's bases take far more than its cells
    # Past these, rank and standard errors rest on Cholesky's factor at a higher condition number, as QR takes minutes.
    costly_qr_work: float = 5e10  # rows x terms^2
    costly_qr_terms: int = 300
    # Profiles are given if an estimate from the size alone, which is repeatable, is under this.
    profile_seconds: float = 0.5
    profile_weight: float = 1e8  # beyond, a likelihood ratio is lost in the likelihood's rounding
    many_curves: int = 12  # from this many groups of one s(), their bases are held sparse and eliminated
    exact_curve_rows: int = 2000  # more are binned
    lack_of_fit_rows: int = 2000
    proportional_odds_rows: int = 5000
    lack_of_fit_terms: int = 60
    separation_terms: int = 200  # from here, pure levels are blamed without searching for other causes
    costly_separation_terms: int = 400  # and from here, without asking whether the separation is complete
    perceptron_cells: int = 50_000_000  # the rule's work; the exact solver settles what that does not
    swept_rows: int = 5000  # of two features, whose line of fewest errors is exact; more are sampled
    validation_rows: int = 10_000
    ten_fold_rows: int = 2000  # more get five folds


POLICY = Policy()
