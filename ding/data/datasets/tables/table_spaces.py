"""The spaces of a table: guessed from its columns, or an env's, which the columns have to fill."""

import dataclasses
import logging
import math
import re
from typing import Any

import numpy as np
from gymnasium import spaces

from ding.config.columns import KEY, ColumnsConfig, names_in
from ding.data.datasets.guessing import continuous_space, discrete_space
from ding.data.datasets.tables.features import Categories, Feature, Numbers
from ding.envs import EnvSpec
from ding.envs.table_schema import TableSchema, brief
from ding.utils.errors import InputError
from ding.utils.tree import Tree, leaves

log = logging.getLogger("ding")

NUMBERS, CATEGORIES = "numbers", "categories"  # the entries of an observation that has both


class TableSpaces:
    def __init__(self, name: str, columns: ColumnsConfig, features: dict[str, Feature], mask_width: int) -> None:
        self._name, self._columns, self._features, self._mask_width = name, columns, features, mask_width
        self._categories = {name: x for name, x in features.items() if isinstance(x, Categories)}

    def spec(self, wanted: EnvSpec | None) -> EnvSpec:
        """With the table's schema in it."""
        columns = self._columns
        self._order_labels_as_mask()
        spec = wanted or self._guessed()
        observation = self._fill("observation", spec.obs, spec.observation_space)
        action = self._fill("action", spec.action.record_space, spec.action_space)
        if wanted is not None:
            self._warn_of_unlisted_categories()
            if columns.action_range and wanted.table is None:
                log.warning("%s.action_range has no effect: the actions are those of %s", KEY, wanted.action_space)
        if wanted is None or wanted.table is None:
            self._warn_of_outcomes_as_features()
        options = sum(spec.action.choices)
        if self._mask_width and not options:
            raise self._refusal(f"action_mask is for discrete actions, but these are {spec.action_space}")
        if self._mask_width and not spec.masked:
            log.warning("%s.action_mask has no effect: the env has no action masks", KEY)
        elif self._mask_width not in (0, options):
            raise self._refusal(
                f"action_mask has {self._mask_width} columns, but needs one for each of the {options} discrete actions "
                f"of {spec.action_space}; {KEY}.categories can list actions that the table never shows"
            )
        categories, labels = (
            {name: self._categories[name].values for name in names_in(role) if name in self._categories}
            for role in (columns.observation, columns.action)
        )
        for name, values in (categories | labels).items():
            if "NA" in values and not self._categories[name].is_listed:
                log.warning("%s: NA in column %r is read as a category, and not as a missing value", self._name, name)
        widths = {name: feature.width for name, feature in self._features.items() if feature.width}
        schema = TableSchema(columns.model_dump(mode="json"), observation, action, categories, labels, widths)
        return dataclasses.replace(spec, table=schema)

    def _warn_of_outcomes_as_features(self) -> None:
        """It is not an error, since a reward may also be a known part of the state."""
        outcomes = {*self._columns.reward, *(self._columns.terminal or ())}
        for name in names_in(self._columns.observation):
            if name in outcomes:
                log.warning(
                    "%s: column %r is in the observation, but it also holds the outcome of the same row's action. "
                    "Unless it is known before the action is chosen, leave it out of %s.observation",
                    self._name,
                    name,
                    KEY,
                )

    def _refusal(self, problem: str) -> InputError:
        return InputError(f"{self._name}: {KEY}.{problem}")

    def _size(self, names: Any) -> int:
        return sum(self._features[name].width or 1 for name in names)

    def _guessed(self) -> EnvSpec:
        observations, actions = self._observation_space(self._columns.observation), self._columns.action
        return EnvSpec(observations, self._action_space(actions), masked=bool(self._mask_width), guessed=True)

    def _observation_space(self, given: Any) -> spaces.Space:
        if isinstance(given, dict):
            return spaces.Dict([(key, self._observation_space(item)) for key, item in given.items()])
        parts: dict[str, spaces.Space] = {}
        if numbers := [name for name in given if name not in self._categories]:
            parts[NUMBERS] = spaces.Box(-np.inf, np.inf, (self._size(numbers),))
        if counts := [len(self._categories[name].values) for name in given if name in self._categories]:
            parts[CATEGORIES] = spaces.MultiDiscrete(counts) if len(given) > 1 else spaces.Discrete(counts[0])
        return spaces.Dict(list(parts.items())) if len(parts) > 1 else next(iter(parts.values()))

    def _action_space(self, given: Any) -> spaces.Space:
        if isinstance(given, dict):
            return spaces.Dict([(key, self._action_space(item)) for key, item in given.items()])
        features = [self._features[name] for name in given]
        numbers = [feature for feature in features if isinstance(feature, Numbers)]
        low, high = np.hstack(
            [[x.low, x.high] if isinstance(x, Numbers) else [[0], [len(x.values) - 1]] for x in features]
        )
        bounds, named = self._columns.action_range, ", ".join(map(repr, given))
        if not (numbers and bounds) and all(x.is_whole and not x.is_typed_as_floats for x in numbers):
            if len(low) == 1 and self._mask_width and numbers and given is self._columns.action:
                start = 1 if low[0] >= 1 and high[0] == self._mask_width else min(int(low[0]), 0)
                return spaces.Discrete(max(self._mask_width, int(high[0]) - start + 1), start=start)
            try:
                return discrete_space(low, high)
            except InputError as error:
                advice = (
                    f"set {KEY}.action_range if they are continuous quantities, or list the column in {KEY}.categories"
                )
                raise InputError(f"{self._name}: column {named}: {error}; {advice}") from None
        if len(numbers) < len(features):
            return spaces.Dict([(name, self._action_space([name])) for name in given])
        if bounds:
            return spaces.Box(bounds[0], bounds[1], low.shape)
        if all(feature.is_whole for feature in numbers):
            hint = f"for discrete actions, save integers, list the column in {KEY}.categories, or give -e"
            log.warning(
                "%s: column %s: whole numbers stored as floats are read as continuous actions; %s",
                self._name,
                named,
                hint,
            )
        return continuous_space(low, high)

    def _fill(self, role: str, tree: Tree, space: spaces.Space) -> dict[str, list[str]]:
        """The columns of each simple space in the tree."""
        own, given = leaves(tree), getattr(self._columns, role)
        groups: dict[str, list[str]] = {}
        for path, names in leaves(given).items():
            under = {key: x for key, x in own.items() if not path or f"{key}/".startswith(f"{path}/")}
            if not under:
                raise self._refusal(f"{role} has the entry {path!r}, but the {role} is {space}")
            groups |= self._share(list(names), under, in_order=isinstance(space, spaces.Tuple))
        if set(groups) != set(own):
            example = ", ".join(f"{key}: [...]" for key in own)
            raise self._refusal(f"{role} should give the columns of each entry of the {role}, as {{{example}}}")
        for path, names in groups.items():
            if self._size(names) != (size := math.prod(own[path].shape)):
                entry = f"{role}.{path}".rstrip(".")
                raise self._refusal(f"{entry} gives {self._size(names)} numbers, but {own[path]} takes {size}")
            self._check_categories(names, own[path])
        return {path: groups[path] for path in own}

    def _share(self, names: list[str], under: dict[str, Any], in_order: bool) -> dict[str, list[str]]:
        """Deals columns to several spaces, where it is clear how; otherwise the result is empty."""
        last_keys = {path.rpartition("/")[2]: path for path in under}
        if len(under) == 1:
            return {next(iter(under)): names}
        if set(under) == set(names):
            return {name: [name] for name in names}
        if set(last_keys) == set(names):
            return {last_keys[name]: [name] for name in names}
        if set(last_keys) == {NUMBERS, CATEGORIES}:
            return {
                path: [x for x in names if (x in self._categories) == (key == CATEGORIES)]
                for key, path in last_keys.items()
            }
        if not in_order:
            return {}
        groups: dict[str, list[str]] = {path: [] for path in under}
        for name in names:
            has_room = (path for path, space in under.items() if self._size(groups[path]) < math.prod(space.shape))
            groups[next(has_room, list(under)[-1])].append(name)
        return groups

    def _check_categories(self, names: list[str], space: Any) -> None:
        if isinstance(space, spaces.Box):
            return
        counts = np.full(space.shape, 2) if isinstance(space, spaces.MultiBinary) else getattr(space, "nvec", None)
        for index, name in enumerate(names):
            count = space.n if counts is None else counts.ravel()[self._size(names[:index])]
            own = self._categories.get(name)
            if own and (len(own.values) > count or (len(own.values) < count and not own.is_listed)):
                raise InputError(
                    f"{self._name}: column {name!r} has {len(own.values)} values, {brief(own.values)}, but the env "
                    f"has {count} there; list them in the env's order, in {KEY}.categories"
                )

    def _warn_of_unlisted_categories(self) -> None:
        for name, own in self._categories.items():
            if not own.is_listed:
                numbered = ", ".join(f"{value!r} is {index}" for index, value in enumerate(own.values[:20]))
                advice = f"if the env has another order, give it in {KEY}.categories"
                log.warning("%s: in column %r, %s; %s", self._name, name, numbered, advice)

    def _order_labels_as_mask(self) -> None:
        """Labels that are not listed take the order of the mask's columns, if each is part of the name of one."""
        actions, masks = names_in(self._columns.action), self._columns.action_mask or ()
        for name in actions:
            if not masks or (own := self._categories.get(name)) is None or own.is_listed:
                continue
            # Longer labels choose first, so that "buy" doesn't take can_buy_more from "buy more".
            places: dict[int, Any] = {}
            for label in sorted(own.values, key=lambda label: -len(str(label))):
                found = [at for at, mask in enumerate(masks) if at not in places and _words(str(label)) in _words(mask)]
                places |= {found[0]: label} if len(found) == 1 else {}
            if len(actions) == 1 and len(places) == len(own.values):
                own.reorder([places[at] for at in sorted(places)])
            elif len(masks) > 1:
                advice = f"if they have another order, give it in {KEY}.categories"
                log.warning("%s: the mask's columns are taken to stand for %s; %s", self._name, own.values, advice)


def _words(name: str) -> str:
    return "".join(f" {word}" for word in re.findall(r"[^\W_]+", name.casefold())) + " "
