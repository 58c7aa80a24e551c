"""scikit-learn's conventions for parameters, without the second that importing it takes."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self


@dataclass(eq=False, repr=False)
class Parameters:
    """A dataclass whose fields are an estimator's parameters."""

    _ALWAYS_SHOWN: ClassVar[tuple[str, ...]] = ()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **parameters: Any) -> Self:
        known = self.get_params()
        if unknown := [name for name in parameters if name not in known]:
            raise ValueError(
                f"{type(self).__name__} has no parameter {unknown[0]!r}. "
                f"Choose from {', '.join(known)}."
            )
        vars(self).update(parameters)
        return self

    def __repr__(self) -> str:
        shown = [
            f"{field.name}={value!r}"
            for field, value in zip(fields(self), self.get_params().values(), strict=True)
            if repr(value) != repr(field.default) or field.name in self._ALWAYS_SHOWN
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        inputs = InputTags(sparse=True, pairwise=True)
        return Tags("clusterer", TargetTags(required=False), TransformerTags(), input_tags=inputs)
