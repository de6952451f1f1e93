"""A bundle that is ready to answer."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from toolwear.models.bundle import Bundle, unpack
from toolwear.models.forecaster import forecasting
from toolwear.models.member import Floats, Runner, runner_on
from toolwear.process import Process


@dataclass(frozen=True, eq=False)
class Model:
    version: str
    process: Process
    bundle: Bundle

    @cached_property
    def runners(self) -> dict[str, Runner]:
        estimator = self.bundle.estimator
        if not estimator:
            return {}
        return {name: runner_on(member, estimator.inputs.columns) for name, member in estimator.members.items()}

    @cached_property
    def lookahead(self) -> tuple[Callable[[Floats], Floats], Runner] | None:
        """The forecaster, and the classifier of its window."""
        estimator = self.bundle.estimator
        if not estimator or not estimator.lookahead:
            return None
        classifier = estimator.lookahead.classifier
        return forecasting(estimator.lookahead.forecaster), runner_on(classifier, classifier.columns)

    @cached_property
    def methods(self) -> "Model":
        """The bundle's `methods` in place of its model of wear. They are loaded by the first explanation."""
        methods = self.bundle.methods
        assert methods
        return replace(self, bundle=replace(self.bundle, estimator=methods.estimator, recipe=methods.recipe))


def version_of(name: str, data: bytes) -> str:
    return f"{name}:{hashlib.sha256(data).hexdigest()[:10]}"


def open_model(data: bytes, process: Process | None = None) -> Model:
    """`process` is today's process.yaml. Its rules hold whatever the model was trained under; its sensors do not."""
    bundle = unpack(data)
    ruled = bundle.process.under_rules_of(process or bundle.process)
    model = Model(version_of(bundle.name, data), ruled, bundle)
    # A member that can't be loaded is found now, and not by the first pass.
    _ = model.runners, model.lookahead
    return model
