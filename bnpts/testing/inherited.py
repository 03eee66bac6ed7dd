"""All the checks, in one call."""

from bnpts.data.reading import TableLike
from bnpts.models.mixture import Mixture
from bnpts.models.plain import from_plain, to_plain
from bnpts.numerics import random
from bnpts.testing.device import check_device
from bnpts.testing.effects import check_effects
from bnpts.testing.joint import check_joint
from bnpts.testing.kernel import check_kernel


def check_model(
    model: Mixture, data: TableLike, *, unit: str | None = None, time: str | None = None
) -> None:
    """Raise an AssertionError unless the model passes what every built-in one does.

    That is the joint-distribution test of each step and of the sweep, the device check, that a row
    kernel's answers describe the law that it simulates, that its effects are well declared, and
    that it is rebuilt from its saved form and draws from its generator alone. Use a table of about
    10 rows, and a truncation of about 3.
    """
    panel = model.read(data, unit, time, None)
    model = model.bind(panel)
    if len(model.kernel.responses) == 1 and not model.kernel.follows_subjects:
        check_effects(model)
    first, again = (
        each.draw_prior(2, random.seeded(0))
        for each in (model, from_plain(to_plain(model)).bind(panel))
    )
    if differing := [name for name in first if not first[name].equal(again[name])]:
        raise AssertionError(f"Saved and rebuilt, the model draws other {differing} from one seed.")
    check_device(model)
    if not model.kernel.follows_subjects:
        check_kernel(model)
    for step in model.schedule():
        check_joint(model, [step])
    check_joint(model)
