"""Model files: `xs.load` and `SCM.save`. The name's ending gives the format."""

from os import PathLike

from exactscm.errors import ModelError
from exactscm.model import SCM


def load(path: str | PathLike[str]) -> SCM:
    """Read a model from a `.toml` file, or a Bayesian network as a model of tables.

    Networks may be `.bif`, `.xmlbif`, `.bifxml`, `.xml`, `.xdsl` or `.net`. Any of the
    files may be gzipped, with `.gz` added to its name.
    """
    from exactscm.files import disk

    file = disk.as_path(path, ModelError)
    suffix = disk.format_suffix(file)
    if suffix == ".toml":
        from exactscm.files import toml_reader

        return toml_reader.read(file)
    from exactscm.files import networks

    if suffix not in networks.FORMATS:
        raise ModelError(
            f"{file}: the format is told by the name's ending, which must be .toml, "
            f"{', '.join(networks.FORMATS)}, or one of these and then .gz"
        )
    return networks.read(file)


def save(model: SCM, path: str | PathLike[str]) -> None:
    from exactscm.files import disk, toml_writer

    file = disk.as_path(path, ModelError)
    suffix = disk.format_suffix(file)
    if suffix not in (".toml", ".bif"):
        raise ModelError(
            f"{file}: a model is saved as .toml or .bif, or with .gz added"
        )
    text = model.core.write_bif() if suffix == ".bif" else toml_writer.dumps(model)
    disk.write_text(file, text, ModelError)
