"""scikit-learn's estimator protocol on a dataclass, without importing scikit-learn.

Fields that the constructor takes are parameters. Fields with `init=False` end in `_`, are learned
by `fit`, and are what a model file holds.
"""

import dataclasses
import difflib
import inspect
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self, get_type_hints

from geolect.core.migrations import Migration
from geolect.core.settings import check_value, parse_value, split_setting
from geolect.runtime.errors import GeolectError


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class Estimator:
    """The constructor only stores, so that `clone`, `Pipeline` and `GridSearchCV` work."""

    # A method's own steps for older model files, by the version that each starts from.
    migrations: ClassVar[Mapping[int, Migration]] = {}

    @classmethod
    def parameter_names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls) if field.init]

    @classmethod
    def learned_names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls) if not field.init]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in self.parameter_names()}

    def set_params(self, **parameters: Any) -> Self:
        """Change some of the constructor's arguments."""
        self.check_parameter_names(parameters)
        for name, value in parameters.items():
            setattr(self, name, value)
        return self

    @classmethod
    def check_parameter_names(cls, names: Iterable[str]) -> None:
        known = cls.parameter_names()
        for name in names:
            if name not in known:
                guesses = difflib.get_close_matches(name, known, n=1)
                raise GeolectError(
                    f"{cls.__name__} has no parameter {name!r}"
                    + (f" (did you mean {guesses[0]}?)" if guesses else "")
                    + f". It has: {', '.join(known)}"
                )

    def check_parameters(self) -> None:
        """Refuse a parameter that lies outside the range or choices of its annotation."""
        for field in dataclasses.fields(self):
            if field.init:
                check_value(field.name, getattr(self, field.name), field.type)

    @classmethod
    def parse_settings(cls, settings: Iterable[str]) -> dict[str, Any]:
        """Parameters by name, from `KEY=VALUE` as `--set` takes them."""
        texts = dict(map(split_setting, settings))
        cls.check_parameter_names(texts)
        hints = get_type_hints(cls, include_extras=True)
        return {name: parse_value(name, text, hints[name]) for name, text in texts.items()}

    def changed_params(self) -> dict[str, Any]:
        """Those of the constructor's arguments that differ from its defaults."""
        defaults = type(self)().get_params()
        return {k: v for k, v in self.get_params().items() if repr(v) != repr(defaults[k])}

    def __repr__(self) -> str:
        changed = [f"{name}={value!r}" for name, value in self.changed_params().items()]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in self.learned_names())

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, RegressorTags, Tags, TargetTags

        return Tags(
            estimator_type="regressor",
            target_tags=TargetTags(required=True, multi_output=True, single_output=False),
            regressor_tags=RegressorTags(),
            input_tags=InputTags(one_d_array=True, two_d_array=False, string=True),
        )

    def get_metadata_routing(self) -> Any:
        """With scikit-learn's routing on, `fit` asks for each of its keywords, like `authors`."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):  # the attribute that `clone` carries over
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for parameter in inspect.signature(self.fit).parameters.values():  # type: ignore[attr-defined]
            if parameter.kind is parameter.KEYWORD_ONLY:
                request.fit.add_request(param=parameter.name, alias=True)
        return request

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Change what `fit` asks for, as on scikit-learn's own estimators."""
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            request.fit.add_request(param=name, alias=alias)
        self._metadata_request = request
        return self

    def _check_learned(self) -> None:
        """On loading, `require` that the learned fields agree. Each record has checked itself."""

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")
