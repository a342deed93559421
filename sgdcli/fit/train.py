"""One training run, from the input to the model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from sgdcli.fit.engine import THIS_MACHINE, Engine
from sgdcli.fit.exact import solve_exactly
from sgdcli.fit.learners import Learner, learner_class, new_learner
from sgdcli.fit.loop.checkpoint import Checkpoint
from sgdcli.fit.loop.run import Fitted, Run
from sgdcli.fit.objective.eval_set import EvalSet
from sgdcli.fit.objective.measure import tallies
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.objective.scored import ScoredRows
from sgdcli.fit.outcome import model_of
from sgdcli.fit.polish import needs_only_a_start, polished
from sgdcli.fit.prepare import problem_for
from sgdcli.fit.select.alpha import FEWEST_SAMPLED, FOLDS, with_chosen_alpha
from sgdcli.fit.select.columns import prepared
from sgdcli.fit.select.folds import Split
from sgdcli.fit.select.held_out import Trial, cross_validated, share_of_constant
from sgdcli.fit.select.shapes.look import curves_gain
from sgdcli.fit.select.shapes.sample import plain_terms
from sgdcli.fit.select.stand_in import are_needed, for_all_rows, own_will_do, sampled_trial, stand_in, was_too_rough
from sgdcli.fit.update.balance import rebalanced, saved_sizes
from sgdcli.fit.update.fold_in import folding_in
from sgdcli.fit.update.refit import can_refit, refitted, remembering
from sgdcli.fit.update.start import AFRESH, Start
from sgdcli.model.history import Epoch
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.read.inputs import Inputs
from sgdcli.settings.training import Settings

ONE_EPOCH_ROWS = 500_000  # with more, one epoch fits curves nearly as well as any number would


@dataclass(frozen=True)
class Trainer:
    start: Start = AFRESH
    progress: Progress = field(default_factory=Progress)
    on_epoch: Callable[[Epoch], None] = lambda epoch: None  # hears of the model's earlier epochs too
    checkpoint: Checkpoint | None = None
    engine: Engine = THIS_MACHINE
    progressive: bool = False  # log the loss that the rows had before they were learned
    appraising: bool = True  # do extra work, if need be, for calibrated probabilities and intervals

    def train(self, inputs: Inputs, settings: Settings) -> Model:
        start = self.start
        with prepared(inputs, start.settings(settings), start.model, self.progress, self.engine.read) as data:
            settings = replace(data.settings, epochs=data.settings.epochs or 1) if start.folds_in else data.settings
            return self.fit(problem_for(data, settings, start.model))

    def fit(self, problem: Problem) -> Model:
        problem = rebalanced(problem, self.start)
        if self.start.folds_in and can_refit(problem):
            return self._refit(problem)
        trial, searched = None, problem.settings.searches and not self.start.model and plain_terms(problem)
        if searched:
            problem, trial = self._with_shapes(problem)
        if problem.settings.solver == "exact":
            return self._solve(problem, trial)
        if self.start.folds_in:
            learner = folding_in(problem, self.start)
            return self._descend(learner, self._split(learner.problem), trial)
        split = self._split(problem)
        if not searched:
            problem, trial = self._tried(problem, split)
        return self._descend(new_learner(problem, self.start.model), split, trial)

    def _refit(self, problem: Problem) -> Model:
        fitted = refitted(problem, self.start, self.engine, self.progressive)
        model = self._model(fitted, [fitted.record], "one_pass", None)
        for epoch in model.history:
            self.on_epoch(epoch)
        return model

    def _descend(self, learner: Learner, split: Split, trial: Trial | None) -> Model:
        problem = learner.problem
        run = Run(learner, split.rows, split.baseline(problem), rough=needs_only_a_start(problem))
        run.previews, run.may_use_lanes = self._may_preview(problem) or self._must_preview(problem), True
        if self.progressive:
            (before,) = tallies(EvalSet(split.sampler, run.settings.cores), [(problem, learner.weights())])
            run.loss_before = before.loss
        epochs = self._run(run, split)
        if run.previewed and self._may_preview(problem):
            trial = _fairer(problem, trial, run.previewed)
        if (self.start.folds_in or self.progressive) and (run.stop_reason, run.epochs) == ("epochs", 1):
            fitted, reason = run.kept, "one_pass"
        else:
            fitted, reason = polished(run.kept, run.stop_reason, split, self.engine), run.stop_reason
        model = self._model(fitted, epochs, reason, trial, run.previewed)
        if not (problem.settings.searches or self.start.model or self.progressive):
            model.outcome = replace(model.outcome, curves_gain=curves_gain(fitted))
        return remembering(model, problem, split)

    def _model(
        self, fitted: Fitted, epochs: list[Epoch], reason: str, trial: Trial | None, previewed: ScoredRows | None = None
    ) -> Model:
        fitted = replace(fitted, state=fitted.state | saved_sizes(fitted.problem, self.start))
        if not self.appraising:
            return model_of(fitted, self.start, epochs, reason, trial)
        if trial and was_too_rough(trial, fitted):
            trial = sampled_trial(fitted.problem, self.progress) or trial
        trial = trial and for_all_rows(trial, fitted, self.progress)
        find_rows = partial(stand_in, fitted, self.start, previewed, self.progress)
        return model_of(fitted, self.start, epochs, reason, trial, find_rows)

    def _split(self, problem: Problem) -> Split:
        split = self.engine.split(problem)
        problem.design.count(split.sampler.decoder.rarity, split.rows)
        return split

    def _tried(self, problem: Problem, split: Split) -> tuple[Problem, Trial | None]:
        """With its alpha, and how it does on held-out rows. The search's own folds serve if it fits as the run will."""
        settings = problem.settings
        problem, trial = with_chosen_alpha(problem, self.progress, split.baseline(problem))
        if not _fits_as_searches_do(settings):
            trial = None
        if settings.folds or (not trial and self._folds(problem)):
            trial = cross_validated(problem, self._folds(problem), self.progress)
        return problem, trial

    def _with_shapes(self, problem: Problem) -> tuple[Problem, Trial | None]:
        """Like `_tried`, for a run that looks for curves or crosses."""
        from sgdcli.fit.select.shapes.choose import with_shapes  # a linear run is spared the import
        from sgdcli.fit.select.shapes.trial import with_shapes_tried

        settings = problem.settings
        self.progress.stage("choosing terms", None, "rows")
        plain = _fits_as_searches_do(settings) and settings.alpha == "auto"
        if settings.folds or (self._folds(problem) and not plain):
            return with_shapes(problem), cross_validated(problem, self._folds(problem), self.progress, with_shapes)
        if not plain or (problem.data.rows.count > ONE_EPOCH_ROWS and self._may_preview(problem)):
            return with_shapes(problem), None
        return with_shapes_tried(problem)

    def _folds(self, problem: Problem) -> int:
        """Those that the user asked for, by number, or by naming a split that nothing else uses."""
        settings = problem.settings
        return settings.folds or FOLDS * bool(problem.data.rows.split and not settings.early_stopping)

    def _may_preview(self, problem: Problem) -> bool:
        """On many rows, those that come last in the first epoch tell more than a sample's folds can, for less work."""
        settings, rows = problem.settings, problem.data.rows
        plain = (
            learner_class(settings).one_epoch_may_do and settings.shuffle and not (self.start.model or self.checkpoint)
        )
        return plain and rows.count > FEWEST_SAMPLED and not (settings.folds or rows.split or rows.has_copies)

    def _must_preview(self, problem: Problem) -> bool:
        """On many rows of many features, no other stand-in for new rows is both cheap and fair."""
        many = problem.data.rows.count > FEWEST_SAMPLED and not own_will_do(problem, self.start)
        return many and self.appraising and are_needed(problem) and not (self.start.model or self.checkpoint)

    def _solve(self, problem: Problem, trial: Trial | None) -> Model:
        self.progress.stage("solving", None, "rows")
        fitted = solve_exactly(problem, self._split(problem).sampler)
        self.on_epoch(fitted.record)
        if not trial and (folds := self._folds(problem)):
            trial = cross_validated(fitted.problem, folds, self.progress)
        return self._model(fitted, [fitted.record], "solved", trial)

    def _run(self, run: Run, split: Split) -> list[Epoch]:
        """Returns the run's epochs, with those that it had finished before a kill."""
        earlier, finished = self.start.history, self.checkpoint.restore(run) if self.checkpoint else []
        for epoch in earlier + finished:
            self.on_epoch(epoch)
        done = (earlier[-1].epoch if earlier else 0) + len(finished)
        self.progress.stage(f"epoch {done + 1}", split.rows, "rows")
        for _ in self.engine.epochs(run, split, done, self.progress.advance):
            finished.append(run.last)
            if self.checkpoint and run.stop_reason != "diverged":
                self.checkpoint.save(run, finished)
            self.on_epoch(run.last)
            self.progress.stage(f"epoch {run.last.epoch + 1}, loss {run.last.loss:.5g}", split.rows, "rows")
        return finished


def _fits_as_searches_do(settings: Settings) -> bool:
    return learner_class(settings).self_tuning and settings.epochs is None


def _fairer(problem: Problem, trial: Trial | None, previewed: ScoredRows) -> Trial:
    """The previewed rows, unless a search's folds did far better: then one epoch cannot stand for the model."""
    if trial and share_of_constant(problem, trial.rows) < 0.95 * share_of_constant(problem, previewed):
        return trial
    return Trial(previewed, "rows just before they were first learned")
