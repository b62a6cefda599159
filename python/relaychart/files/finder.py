"""Looking a file's variables up by the last part of their name, in any case."""

from collections.abc import Callable

from relaychart.errors import UserError
from relaychart.files.axes import has_parts
from relaychart.files.complex_parts import with_halves_joined
from relaychart.files.variables import Variable

_LISTED = 12  # variables named in one message


class Finder:
    """`folder` is where the CSI is, once that is found. `notes` gathers what was passed over."""

    def __init__(self, file: str, variables: dict[str, Variable]) -> None:
        self.file, (self.variables, self._owners) = file, with_halves_joined(variables)
        self.folder, self.notes = "", list[str]()

    def listing(self, names: list[str] | None = None) -> str:
        names = list(self.variables) if names is None else names
        shown = "; ".join(f"{name} {self.variables[name]}" for name in names[:_LISTED])
        return (shown or "no array") + ("; ..." if len(names) > _LISTED else "")

    def called(self, usual: tuple[str, ...]) -> list[str]:
        """Those in the CSI's own folder of the file come before any others."""
        found = [name for name in self.variables if name.rpartition("/")[2].lower() in usual]
        return [name for name in found if name.rpartition("/")[0] == self.folder] or found

    def named(self, chosen: str, option: str) -> str:
        name = self._owners.get(chosen.lstrip("/"), chosen.lstrip("/"))
        if name not in self.variables:
            raise UserError(f"{self.file} has no variable {chosen!r} for {option}; it has {self.listing()}")
        return name

    def csi(self, chosen: str | None) -> str:
        shaped = [name for name, each in self.variables.items() if each.dtype.kind == "c" or has_parts(each)]
        shaped = [name for name in shaped if self.variables[name].size > 1] or shaped
        name = (
            self.named(chosen, "--csi-var")
            if chosen
            else self._one(self.called(("csi",)) or shaped, "--csi-var")
        )
        if name is None:
            raise UserError(
                f"{self.file} has no complex array, only {self.listing()}: name one with --csi-var"
            )
        if self.variables[name].dtype.kind not in "biufc":
            raise UserError(f"{self.file} has no numeric array of CSI, only {self.listing([name])}")
        self.folder = name.rpartition("/")[0]
        return name

    def fitting(
        self,
        usual: tuple[str, ...],
        fits: Callable[[Variable], bool],
        needs: str,
        chosen: str | None,
        option: str,
    ) -> str | None:
        """The `chosen` variable, or else the one with a `usual` name that `fits`, as `needs` says in words.

        A workspace holds much else, so one that merely has the name is passed over.
        """
        if chosen:
            if not fits(self.variables[name := self.named(chosen, option)]):
                raise UserError(f"{self.file}: {self.listing([name])} should {needs}")
            return name
        names = self.called(usual)
        fitting = [name for name in names if fits(self.variables[name])]
        if names and not fitting:
            self.notes.append(f"{self.file}: {self.listing(names)} is not used, as it should {needs}")
        return self._one(fitting, option)

    def _one(self, candidates: list[str], option: str) -> str | None:
        if len(candidates) > 1:
            remedy = f"choose one with {option}" if option else "keep only one"
            raise UserError(f"{self.file} is ambiguous, with {self.listing(candidates)}: {remedy}")
        return candidates[0] if candidates else None
