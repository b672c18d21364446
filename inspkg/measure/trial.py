"""Scores a set once, so that any thresholds can then be tried on it without the model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from inspkg.measure import datasets
from inspkg.measure.datasets import Dataset
from inspkg.measure.errors import ThresholdsPerClass
from inspkg.measure.evaluation import Evaluation
from inspkg.measure.model_under_test import ModelUnderTest, open_model, scores_of
from inspkg.measure.proposals import Proposals, proposals_for
from inspkg.workspace.workspace import Workspace
from inspkg_gates.errors import ThresholdBelowModelLimit
from inspkg_gates.golden.verdict import items_of, outcomes_of
from inspkg_gates.metrics.items import Item, by_unit
from inspkg_gates.metrics.tuning import Policy, Targets
from inspkg_gates.models.confidence_limit import limit_of
from inspkg_gates.tables.vocabulary import PLAIN, TableOptions
from inspkg_packager.package.evidence import Outcome, Score
from inspkg_packager.package.figures import Unit
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.thresholds import Thresholds, check_thresholds


@dataclass(frozen=True)
class Trial:
    """One model's scores on one set."""

    model: ModelUnderTest
    data: Dataset
    scores: Mapping[str, Score]
    confidence_limit: float  # inside the model's graph, or 0

    @property
    def lowest(self) -> float | None:
        """Return the lowest threshold that has any effect, if the model has such a limit."""
        in_recipe = self.model.recipe.quantity_keys.get("min_confidence", 0)
        return max(self.confidence_limit, in_recipe) or None

    def evaluation(self, thresholds: Thresholds) -> Evaluation:
        """Measure what some thresholds would do. Refuse those that could not be exported."""
        recipe = self.model.recipe
        check_thresholds(thresholds, recipe)
        for name, value in thresholds.items():
            if 0 < value < self.confidence_limit:
                raise ThresholdBelowModelLimit(name, value, self.confidence_limit)
        outcomes = self.outcomes(thresholds)
        return Evaluation(
            subject=self.model.title,
            dataset=self.data.name,
            items=by_unit(items_of(outcomes), recipe.part),
            thresholds=thresholds,
            recipe=recipe,
            outcomes=outcomes,
        )

    def items(self, thresholds: Thresholds) -> Mapping[Unit, Sequence[Item]]:
        """Return the decided images, and the parts if there are any. The main unit comes first."""
        return by_unit(items_of(self.outcomes(thresholds)), self.model.recipe.part)

    def outcomes(self, thresholds: Thresholds) -> Sequence[Outcome]:
        """Decide each image as the line would."""
        model = self.model
        check_no_class_thresholds(model, thresholds)
        rule = model.with_thresholds(thresholds).rule
        samples = self.data.content.samples
        return outcomes_of(samples, self.scores, rule, model.recipe.part, frames=model.frames)

    def proposals(
        self, policies: Sequence[Policy], targets: Targets, unit: Unit | None = None
    ) -> Proposals:
        """Propose thresholds for each policy."""
        items = by_unit(self._images_to_catch, self.model.recipe.part, unit)
        return proposals_for(self.data.name, items, policies, targets, self.lowest)

    @cached_property
    def _images_to_catch(self) -> list[Item]:
        """Leave out the defects that the frame check stops, since no threshold must catch them."""
        rule = Rule({"reject": 0.0})
        samples = self.data.content.samples
        spec = self.model.recipe.part
        checked = outcomes_of(samples, self.scores, rule, spec, frames=self.model.frames)
        stopped = {o.part or o.sha256 for o in checked if o.rightly_refused}
        outcomes = outcomes_of(samples, self.scores, rule, spec)
        return items_of([o for o in outcomes if (o.part or o.sha256) not in stopped])


@contextmanager
def open_trial(
    workspace: Workspace,
    name: str | Path,
    dataset: str | Path | None,
    provider: str | None = None,
    options: TableOptions = PLAIN,
) -> Iterator[Trial]:
    """Score a set. The caller must record that the set was used for tuning."""
    workspace.require_right("change")
    with open_model(workspace, name, provider) as model:
        recipe = model.recipe
        check_no_class_thresholds(model, model.thresholds)
        limit = limit_of(recipe, model.folder / recipe.model)
        data = datasets.open_dataset(workspace, recipe, dataset, options, "tuning")
        scores, _ = scores_of(workspace, model, data.content.samples, data.read)
        yield Trial(model=model, data=data, scores=scores, confidence_limit=limit)


def check_no_class_thresholds(model: ModelUnderTest, thresholds: Thresholds) -> None:
    """Refuse thresholds of single classes, because one score cannot show what they do."""
    if of_classes := sorted(name for name in thresholds if "." in name):
        raise ThresholdsPerClass(model.recipe.name, model.title, of_classes)
