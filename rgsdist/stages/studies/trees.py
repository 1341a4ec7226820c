"""`rgsdist trees`."""

import importlib.util
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from rgsdist.model.errors import InputError, suggestion
from rgsdist.model.region import Region
from rgsdist.model.scan import TEST, TRAIN, Scan
from rgsdist.model.scan_file import ScanLike
from rgsdist.stages.best import NothingQualifies, best
from rgsdist.stages.outcome import Assessor
from rgsdist.stages.refining.refinement import Refinement
from rgsdist.stages.session import Session, open_session
from rgsdist.stages.studies import score_files
from rgsdist.stages.studies.tallies import Quoted, Saved, numbers
from rgsdist.stages.subject import Subject, cuts_of, one_target, split_options
from rgsdist.stages.table import training_table
from rgsdist.stats import boosting
from rgsdist.stats.boosting import PRESETS, Classifier, Node
from rgsdist.stats.judge import rival_samples
from rgsdist.store.atomic import writing
from rgsdist.store.folder import PathLike, RunFolder
from rgsdist.tasks.plan import Arrays, add
from rgsdist.tasks.scoring import Scoring, scoring_plan

STAGE = "trees"
_FEWEST_EVENTS = 20
_PILOT_EVENTS, _QUANTILES = 20_000, (400, 100)  # of the signal's scores and the background's
_OVERTRAINED = 0.01


@dataclass(frozen=True, kw_only=True)
class Curves(Saved):
    """Each list has a value for each of the ascending `thresholds` on the score."""

    thresholds: list[float]
    train_z: list[float | None]
    z: list[float | None]
    z_error: list[float | None]
    # From a threshold up to the next, by "signal" or "background" and then by part.
    yields: dict[str, list[list[float]]]
    variances: dict[str, list[list[float]]]


@dataclass(frozen=True, kw_only=True)
class Trained(Quoted):
    """A classifier, cut at the threshold that the training part prefers."""

    preset: str
    threshold: float
    auc: float | None  # held out
    train_auc: float | None
    ks_signal: float | None  # the p-value that training and held-out scores agree
    ks_background: float | None
    nodes: list[Node]  # of the single tree
    curves: Curves


@dataclass(frozen=True, kw_only=True)
class Ceiling(Saved):
    classifiers: list[Trained]  # by `train_z`
    variables: list[str]
    cuts: Quoted | None  # the run's best cuts under the same objective
    scores: str | None  # a scan file with a branch for each preset

    @property
    def comparison(self) -> str | None:
        """A sentence on how near the cuts come."""
        first, cuts = self.classifiers[0], self.cuts
        if not (cuts and cuts.z is not None and first.z and first.z > 0):
            return None
        return (
            f"The run's best cuts reach {cuts.symbol} = {cuts.z:.3g} +- {cuts.z_error or 0:.2g} on "
            f"held-out events: {cuts.z / first.z:.0%} of what `{first.preset}` does."
        )


def trees(
    source: ScanLike,
    out: PathLike | None = None,
    *,
    variables: Sequence[Any] = (),
    presets: str | Sequence[str] = ("boosted", "tree"),
    seed: int = 1,
    **options: Any,
) -> Ceiling:
    """Train trees on the training part, to see how much the cuts leave unused.

    Parameters
    ----------
    source : a scan file, a `Scan` or a run folder
    out : a run folder. It gets the result, and the scores with a scan file for `bin`.
    variables : expressions; those of `[search]` by default
    presets : any of `boosted`, `tree`, `adaboost`, `adaboost500` and `gradient500`
    seed : of the training
    **options : any key of `[objective]`, and `threads`, `cluster`, `scheduler`, `client` and
        `progress`
    """
    presets = list(dict.fromkeys([presets] if isinstance(presets, str) else presets))
    objective, execution = split_options(options)
    subject = Subject.of(source, out)
    scan, target = one_target(subject.scan, objective, counting=True)
    _check(scan, presets, seed)
    names = list(cuts_of(scan, variables))
    samples = [*target[1], *rival_samples(scan, target[1])]
    with open_session(subject.scan, subject.out, execution) as session:
        folder = session.folder
        models, thresholds = _train(
            session, names, target[1], samples, presets, seed, execution.get("threads")
        )
        scoring = Scoring(models, thresholds, by_event=folder is not None)
        totals = _score(session, scan, samples, names, presets, scoring)
        shares = np.array(
            [session.shares(sample, own["assigned"]) for sample, own in totals.items()]
        )
        found = []
        for index, preset in enumerate(presets):
            sums = np.array(
                [session.normalised(s, own[f"sums_{index}"]) for s, own in totals.items()]
            )
            assessor = Assessor(scan, target, samples, sums.sum(axis=2), shares)
            found.append(
                _assess(assessor, preset, thresholds[index], sums, models[index].nodes(names))
            )
        result = Ceiling(
            classifiers=sorted(found, key=lambda one: -(one.train_z or 0)),
            variables=names,
            cuts=_best_cuts(folder, scan, target[0]) if folder else None,
            scores=str(_home(folder) / "scan.toml") if folder else None,
        )
        if folder:
            folder.save_result(STAGE, result.to_json())
    return result


def _home(folder: RunFolder) -> Path:
    return folder.path / "results" / STAGE


def _check(scan: Scan, presets: Sequence[str], seed: int) -> None:
    if importlib.util.find_spec("sklearn") is None:
        raise InputError("trees needs scikit-learn. Install it with: pip install 'rgsdist[trees]'")
    for preset in presets or [""]:
        if preset not in PRESETS:
            raise InputError(f"preset: {preset!r} is unknown. {suggestion(preset, PRESETS)}")
    if not 0 <= seed < 2**32:
        raise InputError(f"seed: it must lie between 0 and 2^32, not {seed}.")
    if not scan.holds_out:
        raise InputError(
            "holdout: trees learn their training events by heart, so only held-out events can "
            "judge them. Set `holdout` above 0."
        )


def _train(
    session: Session,
    variables: Sequence[str],
    target: Sequence[str],
    samples: Sequence[str],
    presets: Sequence[str],
    seed: int,
    threads: int | None,
) -> tuple[list[Classifier], list[np.ndarray]]:
    """The classifiers, and for each the thresholds to try."""
    from threadpoolctl import threadpool_limits

    table = training_table(session, variables)
    weights, columns = table.yields, list(table.columns.values())
    members = {"signal": target, "background": samples[len(target) :]}
    classes = [np.flatnonzero(table.of_samples(own) & (weights != 0)) for own in members.values()]
    for role, rows in zip(members, classes, strict=True):
        if len(rows) < _FEWEST_EVENTS:
            raise InputError(
                f"selection: it leaves {len(rows)} training events of {role}, and trees need "
                f"{_FEWEST_EVENTS}. Loosen it, or add simulated events."
            )
    models, thresholds = [], []
    for preset in presets:
        logging.getLogger("rgsdist").info("Training %s: %s", preset, PRESETS[preset].summary)
        importlib.import_module("sklearn.ensemble")  # a limit reaches only loaded libraries
        with threadpool_limits(threads, "openmp"):
            models.append(boosting.train(preset, columns, weights, classes, seed))
            edges = [np.arange(50) / 50]
            for rows, count in zip(classes, _QUANTILES, strict=True):
                some = rows[:: len(rows) // _PILOT_EVENTS + 1]
                scores = np.sort(models[-1].score([column[some] for column in columns]))
                edges.append(scores[np.arange(count) * len(scores) // count].astype(float))
        # Rounded down, so that a threshold is short and still keeps the score that gave it.
        thresholds.append(np.unique(np.floor(np.concatenate(edges).clip(0) * 1e7) / 1e7))
    return models, thresholds


def _score(
    session: Session,
    scan: Scan,
    samples: Sequence[str],
    variables: Sequence[str],
    presets: Sequence[str],
    scoring: Scoring,
) -> dict[str, Arrays]:
    """The histograms of each sample. A run folder gets the scores, by one rename."""
    folder, totals = session.folder, dict[str, Arrays]()
    plan = scoring_plan(scan, session.record.catalog, samples, variables, scoring)
    results = zip((group.sample for group in plan.groups), session.run(plan), strict=True)
    if folder:
        text = score_files.scan_text(scan, samples)
        draft = folder.work / "score_files"
        folder.discard(draft)
        with writing(draft):
            draft.mkdir(parents=True)
            (draft / "scan.toml").write_text(text, "utf-8")
    for index, (sample, pairs) in enumerate(groupby(results, key=lambda pair: pair[0])):
        own: Iterable[Arrays] = (result for _, result in pairs)
        if folder:
            own = score_files.written(draft / f"{index}.root", presets, session, sample, own)
        for result in own:
            sums = {k: v for k, v in result.items() if k == "assigned" or k.startswith("sums")}
            totals[sample] = add(totals[sample], sums) if sample in totals else sums
    if folder:
        folder.discard(_home(folder), folder.work / plan.name)
        with writing(draft):
            _home(folder).parent.mkdir(exist_ok=True)
            draft.rename(_home(folder))
    return totals


def _assess(
    assessor: Assessor, preset: str, thresholds: np.ndarray, sums: np.ndarray, nodes: list[Node]
) -> Trained:
    """`sums` is (samples, parts, bins, 3)."""
    above = sums[:, :, ::-1].cumsum(axis=2)[:, :, ::-1]
    judges = {TRAIN: assessor.training, TEST: assessor.quoting}
    (s, b), (held_s, held_b) = (
        (
            judge.signal(assessor.part_of(above, part)),
            judge.background(assessor.part_of(above, part)),
        )
        for part, judge in judges.items()
    )
    train = assessor.training.score(s, b)
    z = np.where(np.isfinite(train), assessor.quoting.quotable(held_s, held_b), np.nan)
    index = int(train.argmax())
    threshold = float(thresholds[index])
    outcome = assessor.outcome(Region(), f"{preset} >= {threshold!r}", above[:, :, index])
    yields, variances = {}, {}
    judge = assessor.training
    for role, members in ("signal", judge.target), ("background", judge.rival_samples):
        own = [one.yield_of(members, assessor.part_of(sums, part)) for part, one in judges.items()]
        yields[role], variances[role] = (
            np.array([y.value for y in own]),
            np.array([y.error2 for y in own]),
        )
    ks = {role: boosting.kolmogorov_smirnov(yields[role], variances[role]) for role in yields}
    quoted = Quoted.of(outcome)
    quoted.warnings.extend(
        f"The {role}'s scores differ between training and held-out events (p = {p:.1g}): "
        "the trees are overtrained. The held-out figure is still honest."
        for role, p in ks.items()
        if p < _OVERTRAINED
    )
    if not np.isfinite(train[index]):
        quoted.warnings.append("No threshold passes the guards, so none is applied.")
    train_auc, auc = numbers(map(boosting.area_under_curve, *yields.values()))
    return Trained(
        **vars(quoted),
        preset=preset,
        threshold=threshold,
        auc=auc,
        train_auc=train_auc,
        ks_signal=numbers([ks["signal"]])[0],
        ks_background=numbers([ks["background"]])[0],
        nodes=nodes,
        curves=Curves(
            thresholds=thresholds.tolist(),
            train_z=numbers(train),
            z=numbers(z),
            z_error=numbers(assessor.quoting.error(held_s, held_b) + 0 * z),
            yields={role: values.tolist() for role, values in yields.items()},
            variances={role: values.tolist() for role, values in variances.items()},
        ),
    )


def _best_cuts(folder: RunFolder, scan: Scan, signal: str) -> Quoted | None:
    """Those of `refine` if it had the same objective, or else of `best`."""
    outcomes, refined = [], Refinement.load(folder)
    if refined and refined.lumi_scale == 1:
        ours, theirs = (
            scan.objective.model_dump(),
            scan.objective.changed(**refined.objective).model_dump(),
        )
        if all(ours[key] == theirs[key] for key in ours.keys() - {"signal", "sum_signals"}):
            outcomes = [answer.best for answer in refined.answers if answer.best.signal == signal]
    if not outcomes and folder.counts.exists():
        try:
            outcomes = best(folder.path, top=1, **dict(scan.objective))
        except NothingQualifies:
            return None
    return next((Quoted.of(outcome) for outcome in outcomes if outcome.signal == signal), None)
