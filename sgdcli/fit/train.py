"""One training run, from the input to the model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sgdcli.fit.engine import THIS_MACHINE, Engine
from sgdcli.fit.exact import solve_exactly
from sgdcli.fit.learners import new_learner
from sgdcli.fit.load.data import loaded
from sgdcli.fit.loop.checkpoint import Checkpoint
from sgdcli.fit.loop.run import Run
from sgdcli.fit.objective.eval_set import EvalSet
from sgdcli.fit.objective.measure import tallies
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.outcome import model_of
from sgdcli.fit.prepare import problem_for
from sgdcli.fit.select.alpha import with_chosen_alpha
from sgdcli.fit.select.folds import Split
from sgdcli.fit.update.fold_in import folding_in
from sgdcli.fit.update.start import AFRESH, Start
from sgdcli.model.history import Epoch
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.read.inputs import Inputs
from sgdcli.settings.training import Settings


@dataclass(frozen=True)
class Trainer:
    start: Start = AFRESH
    progress: Progress = field(default_factory=Progress)
    on_epoch: Callable[[Epoch], None] = lambda epoch: None  # hears of the model's earlier epochs too
    checkpoint: Checkpoint | None = None
    engine: Engine = THIS_MACHINE
    progressive: bool = False  # log the loss that the rows had before they were learned

    def train(self, inputs: Inputs, settings: Settings) -> Model:
        start = self.start
        with loaded(inputs, start.settings(settings), start.model, self.progress, self.engine.read) as data:
            settings = replace(data.settings, epochs=data.settings.epochs or 1) if start.folds_in else data.settings
            return self.fit(problem_for(data, settings, start.model))

    def fit(self, problem: Problem) -> Model:
        if problem.settings.solver == "exact":
            return self._solve(problem)
        if self.start.folds_in:
            learner = folding_in(problem, self.start)
            split = self._split(learner.problem)
        else:
            split = self._split(problem)
            learner = new_learner(self._with_alpha(problem, split), self.start.model)
        run = Run(learner, split.rows, split.baseline(learner.problem))
        if self.progressive:
            (before,) = tallies(EvalSet(split.sampler, run.settings.cores), [(run.problem, learner.weights())])
            run.loss_before = before.loss
        epochs = self._run(run, split)
        one_pass = (self.start.folds_in or self.progressive) and (run.stop_reason, run.epochs) == ("epochs", 1)
        return model_of(run.kept, self.start, epochs, "one_pass" if one_pass else run.stop_reason)

    def _split(self, problem: Problem) -> Split:
        split = self.engine.split(problem)
        problem.design.count(split.sampler.decoder.rarity, split.rows)
        return split

    def _with_alpha(self, problem: Problem, split: Split) -> Problem:
        if self.checkpoint and self.checkpoint.alpha is not None:
            return problem.with_alpha(self.checkpoint.alpha)
        return with_chosen_alpha(problem, split.baseline(problem), self.progress)

    def _solve(self, problem: Problem) -> Model:
        self.progress.stage("solving", None, "rows")
        fitted = solve_exactly(problem, self._split(problem).sampler)
        self.on_epoch(fitted.record)
        return model_of(fitted, self.start, [fitted.record], "solved")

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
