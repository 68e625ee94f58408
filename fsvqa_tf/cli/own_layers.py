"""`--import`: loads the user's own layers. A model folder never imports anything itself."""

import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from fsvqa_tf.errors import UserError


def import_layers(modules: Sequence[str]) -> None:
    """Each is a module's name or a .py file. The layers that it defines become known by name."""
    for name in modules:
        import keras

        from fsvqa_tf.models.build import registered_name

        file = Path(name) if name.endswith(".py") else None
        sys.path.append(str(file.parent if file else Path.cwd()))
        try:
            module = importlib.import_module(file.stem if file else name)
        except ModuleNotFoundError as error:
            raise UserError(f"--import {name}: {error}. Check the name or the path.") from error
        for value in vars(module).values():
            is_layer = isinstance(value, type) and issubclass(value, keras.Layer)
            if is_layer and value.__module__ == module.__name__:
                registered_name(value)
