"""Asymmetric actor-critics: the actor's input is cut off before the privileged part.

Cutting, unlike multiplying by a mask, leaves no path at all from those inputs to the action.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from gymnasium.spaces import Space
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, MlpExtractor, create_mlp
from stable_baselines3.sac.policies import Actor, SACPolicy
from torch import Tensor, nn

from sim2real.core.errors import UserError

MakeLayers = Callable[[int], nn.Module]  # a rig's `network`


class ActorInputs(BaseFeaturesExtractor):
    """The part of an observation that a real rig can give."""

    def __init__(self, observation_space: Space, actor_size: int) -> None:
        super().__init__(observation_space, actor_size)

    def forward(self, observations: Tensor) -> Tensor:
        return observations[..., : self.features_dim]


def own_layers(make: MakeLayers, inputs: int) -> tuple[nn.Module, int]:
    """A rig's own layers, and how many numbers they pass on to the layer of actions."""
    layers, blank = make(inputs), torch.zeros(2, inputs)
    output = layers.eval()(blank) if isinstance(layers, nn.Module) else None
    if not isinstance(output, Tensor) or output.shape[:-1] != (2,):
        raise UserError(
            "the rig's `network` must return a torch module whose input has the shape "
            "(batch, inputs) and whose output has the shape (batch, features)"
        )
    return layers, output.shape[1]


def imitation_loss(actions: Tensor, wanted: Tensor) -> Tensor:
    """The squared error of each row. Going past a limit at which the teacher stands is no error."""
    errors = actions - wanted
    is_beyond = (wanted.abs() >= 1) & (errors * wanted > 0)
    return (errors * ~is_beyond).square().sum(dim=-1)


class Regularised(ActorCriticPolicy):
    """Adds imitation of the tutor to PPO's loss, beside the entropy bonus.

    PPO subtracts the mean of `evaluate_actions`' third result from its loss, so that carries both.
    """

    entropy_weight = tutor_weight = 0.0

    def evaluate_actions(self, obs: Any, actions: Tensor, *state: Any) -> tuple[Tensor, ...]:  # type: ignore[override]
        """Each row of `actions` holds the action that was taken, and then the tutor's."""
        taken, tutors = actions.chunk(2, dim=1)
        values, log_probs, entropy = super().evaluate_actions(obs, taken, *state)
        assert entropy is not None
        bonus = self.entropy_weight * entropy
        if self.tutor_weight:
            bonus = bonus - self.tutor_weight * imitation_loss(self.action_dist.mode(), tutors)
        return values, log_probs, bonus


class AsymmetricPPOPolicy(Regularised):
    def __init__(
        self,
        *args: Any,
        actor_size: int,
        make_layers: MakeLayers | None,
        critic_layers: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        self.actor_size, self._make_layers = actor_size, make_layers or self._usual_layers
        self._critic_layers = critic_layers
        super().__init__(*args, **kwargs)

    def _build_mlp_extractor(self) -> None:
        widths = list(self._critic_layers) if self._critic_layers else self.net_arch
        self.mlp_extractor = MlpExtractor(self.features_dim, widths, self.activation_fn)
        layers, self.mlp_extractor.latent_dim_pi = own_layers(self._make_layers, self.actor_size)
        actor_inputs = ActorInputs(self.observation_space, self.actor_size)
        # Flat where it can be, so that `actor_layers` and a checkpoint list the layers one by one.
        parts = layers if type(layers) is nn.Sequential else [layers]
        self.mlp_extractor.policy_net = nn.Sequential(actor_inputs, *parts)

    def _usual_layers(self, inputs: int) -> nn.Module:
        widths = list(map(int, self.net_arch))
        return nn.Sequential(*create_mlp(inputs, 0, widths, self.activation_fn))

    def actor_layers(self) -> list[nn.Module]:
        return [*list(self.mlp_extractor.policy_net)[1:], self.action_net]


class AsymmetricSACPolicy(SACPolicy):
    def __init__(
        self, *args: Any, actor_size: int, make_layers: MakeLayers | None, **kwargs: Any
    ) -> None:
        self.actor_size, self._make_layers = actor_size, make_layers
        super().__init__(*args, **kwargs)

    def make_actor(self, features_extractor: BaseFeaturesExtractor | None = None) -> Actor:
        actor_inputs = ActorInputs(self.observation_space, self.actor_size)
        if not self._make_layers:
            return super().make_actor(actor_inputs)
        layers, width = own_layers(self._make_layers, self.actor_size)
        self.actor_kwargs["net_arch"] = [width]  # which sizes the layer of actions
        actor = super().make_actor(actor_inputs)
        actor.latent_pi = nn.Sequential(layers)
        return actor.to(self.device)

    def actor_layers(self) -> list[nn.Module]:
        return [*self.actor.latent_pi, self.actor.mu, nn.Tanh()]
