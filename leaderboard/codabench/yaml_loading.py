"""Parse untrusted YAML into dicts, lists, strings and None."""

from typing import Any

import yaml

from scorer.errors import InputError

MAX_NODE_COUNT = 20_000
_KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, so that `name: No` and `title: 2.10` stay as they were written."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        character: [resolver for resolver in resolvers if resolver[0] in _KEPT_TAGS]
        for character, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def load_yaml(text: str) -> Any:
    try:
        loader = _TextLoader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _check_expanded_size(root)
        return loader.construct_document(root)
    except InputError:
        raise
    except RecursionError as error:
        raise InputError("It is nested too deeply.") from error
    # An explicit tag, as in `!!int x`, makes PyYAML's constructors raise built-in errors.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or str(error)
        location = f" at line {mark.line + 1}" if mark else ""
        raise InputError(f"It is not valid YAML{location}: {' '.join(problem.split())[:200]}.") from error


def _check_expanded_size(root: yaml.Node) -> None:
    """Aliases are allowed, since real bundles use them, but count at every use. That also ends a cycle."""
    pending, node_count = [root], 1
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.CollectionNode):
            is_mapping = isinstance(node, yaml.MappingNode)
            children = [each for pair in node.value for each in pair] if is_mapping else node.value
            pending += children
            node_count += len(children)
        if node_count > MAX_NODE_COUNT:
            raise InputError(f"With its aliases expanded, it has more than {MAX_NODE_COUNT:,} values.")
