"""How to train: the generic defaults of each algorithm, and what a rig's recipes change in them."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.files import Strict
from sim2real.rig.specs.training import TrainingSpec

MOST_STEPS_HELD = 2**22  # between two updates; each takes up to a few kilobytes
Width = Annotated[int, Field(ge=1, le=4096)]


class Recipe(Strict):
    """Each field is a name for `--set`. The defaults are PPO's."""

    steps: int = Field(3_000_000, ge=1)
    minutes: float | None = Field(None, gt=0)  # wall time that ends the run, if the steps do not
    worlds: int = Field(512, ge=1, le=65536)
    layers: tuple[Width, ...] = Field((128, 64), min_length=1, max_length=16)
    critic_layers: tuple[Width, ...] | None = Field(None, min_length=1, max_length=16)  # PPO's
    memory: Width = 64  # units of each LSTM
    batch: int = Field(2048, ge=2, le=MOST_STEPS_HELD)
    learning_rate: float = Field(1e-3, gt=0, le=1)  # at the start; it falls linearly
    gamma: float = Field(0.99, gt=0, lt=1)
    gae_lambda: float = Field(0.95, ge=0, le=1)  # less trusts the critic more
    rollout: int = Field(32, ge=1)  # steps of each world between updates
    epochs: int = Field(4, ge=1, le=10_000)  # passes over a rollout; for SAC, gradient steps
    entropy: float = Field(0.003, ge=0, le=10)
    entropy_fade: float = Field(1.0, ge=0, le=1)  # the fraction of it that is gone by the end
    exploration: float = Field(0.5, ge=1e-4, le=100)  # the first spread of PPO's actions
    asymmetric: bool = True  # the critic sees the simulator's truth
    mirror: bool = False  # tie PPO's weights by the rig's `mirror`
    tutoring: float = Field(0.0, ge=0, le=1000)  # the first weight of copying the rig's `tutor`
    tutor_until: float = Field(0.5, gt=0, le=1)  # the fraction of the run by which it has faded
    seconds: float | None = Field(None, gt=0)  # of an episode, in place of the rig's own
    timestep: float | None = Field(None, ge=1e-5, le=1)  # s, in place of the model's own
    # The fraction of the run from which checkpoints compete; by default, the curriculum's end.
    choose_from: float | None = Field(None, ge=0, le=1)
    patience: int = Field(5, ge=0)  # scores without improvement that end the run; 0 for never
    device: str = Field("cpu", pattern=r"^(cpu|cuda(:[0-9]{1,2})?)$")  # of the learner
    threads: int = Field(0, ge=0, le=1024)  # 0 for one a core

    @field_validator("layers", "critic_layers", mode="before")
    @classmethod
    def _from_text(cls, layers: Any) -> Any:
        return layers.split(",") if isinstance(layers, str) else layers

    def for_fine_tuning(self) -> dict[str, Any]:
        """The changes for a run that only adapts a policy which already works."""
        return {
            "steps": max(self.steps // 10, 1),
            "worlds": max(self.worlds // 2, 1),  # for more updates in so few steps
            "learning_rate": self.learning_rate / 4,
            "exploration": self.exploration / 2,
            "entropy": 0,
            "tutoring": 0,
            "choose_from": 0,
        }

    @model_validator(mode="after")
    def _a_rollout_fits_in_memory(self) -> Self:
        if (steps := self.worlds * self.rollout) > MOST_STEPS_HELD:
            raise ValueError(f"worlds × rollout must be at most {MOST_STEPS_HELD:,}, not {steps:,}")
        return self


ALGORITHMS: dict[str, dict[str, Any]] = {
    "ppo": {},
    "lstm": {"frames": 1, "layers": "128", "rollout": 64, "epochs": 2, "learning_rate": 2e-3},
    "sac": {
        "steps": 1_000_000,
        "worlds": 64,
        "layers": "128,128",
        "rollout": 1,
        "batch": 256,
        "epochs": 2,
        "learning_rate": 1.5e-3,
    },
}


def find_recipe(
    rig: TrainingSpec, name: str | None, algo: str | None
) -> tuple[str, dict[str, Any]]:
    """The algorithm, and its changes by name: generic ones, the rig's, and those named.

    A rig's recipe is called after its algorithm, or else names it in the entry `algo`.
    """
    if algo and (fault := unknown_name([algo], ALGORITHMS, "algorithm")):
        raise UserError(fault)
    name = name or algo or next(iter(rig.recipes), "ppo")
    if fault := unknown_name([name], {**rig.recipes, **ALGORITHMS}, "recipe"):
        raise UserError(fault)
    named = dict(rig.recipes.get(name, {}))
    own = named.pop("algo", name if name in ALGORITHMS else "ppo")
    if fault := unknown_name([own], ALGORITHMS, "algorithm"):
        raise UserError(f"the recipe {name}: {fault}")
    if algo and algo != own:
        raise UserError(f"the recipe {name} is for {own}, not {algo}")
    changes = {**ALGORITHMS[own], **rig.recipes.get(own, {}), **named}
    return own, {key: value for key, value in changes.items() if key != "algo"}
