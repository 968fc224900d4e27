"""sb3-contrib's RecurrentPPO with an asymmetric actor, and without its two Python loops."""

from typing import Any

import numpy as np
from sb3_contrib import RecurrentPPO
from sb3_contrib.common.recurrent.buffers import RecurrentRolloutBuffer
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RecurrentRolloutBufferSamples, RNNStates
from torch import Tensor, nn

from sim2real.core.signals import Array
from sim2real.learn.networks import MakeLayers, Regularised, own_layers


class AsymmetricLSTMPolicy(Regularised, RecurrentActorCriticPolicy):  # type: ignore[misc]
    """Separate LSTMs. The actor's is too narrow to take in the privileged inputs."""

    def __init__(
        self, *args: Any, actor_size: int, make_layers: MakeLayers | None, **kwargs: Any
    ) -> None:
        self._make_layers = make_layers
        super().__init__(*args, **kwargs)
        self.lstm_actor = nn.LSTM(actor_size, self.lstm_output_dim)
        self.optimizer: Any = type(self.optimizer)(self.parameters(), **self.optimizer_kwargs)

    def _build_mlp_extractor(self) -> None:
        super()._build_mlp_extractor()
        if self._make_layers:
            layers, width = own_layers(self._make_layers, self.lstm_output_dim)
            self.mlp_extractor.policy_net = nn.Sequential(layers)
            self.mlp_extractor.latent_dim_pi = width

    @staticmethod
    def _process_sequence(
        features: Tensor, lstm_states: tuple[Tensor, Tensor], episode_starts: Tensor, lstm: nn.LSTM
    ) -> tuple[Tensor, Tensor]:
        """The buffer cuts sequences at every reset, so one can come only at a sequence's start."""
        count = lstm_states[0].shape[1]
        sequences = features[:, : lstm.input_size].reshape(count, -1, lstm.input_size)
        kept = 1 - episode_starts.reshape(count, -1)[None, :, :1]
        output, states = lstm(sequences.swapaxes(0, 1), tuple(kept * each for each in lstm_states))
        return output.swapaxes(0, 1).flatten(0, 1), states

    def actor_layers(self) -> list[nn.Module]:
        return [self.lstm_actor, *self.mlp_extractor.policy_net, self.action_net]


class GatheringBuffer(RecurrentRolloutBuffer):
    """Pads all of a minibatch's sequences with one index, rather than one at a time."""

    def _get_samples(  # type: ignore[override]
        self, batch_inds: Array, env_change: Array, env: Any = None
    ) -> RecurrentRolloutBufferSamples:
        begins = np.logical_or(self.episode_starts[batch_inds], env_change[batch_inds]).ravel()
        begins[0] = True
        starts = np.flatnonzero(begins)
        lengths = np.diff(starts, append=len(batch_inds))
        real = np.arange(lengths.max()) < lengths[:, None]
        index = batch_inds[np.where(real, starts[:, None] + np.arange(lengths.max()), 0).ravel()]
        mask = self.to_torch(real.ravel()).float()

        def padded(values: Array) -> Tensor:
            return self.to_torch(values[index], copy=False).float() * mask[:, None]

        def first(*states: Array) -> tuple[Tensor, ...]:
            return tuple(self.to_torch(each[batch_inds[starts]].swapaxes(0, 1)) for each in states)

        return RecurrentRolloutBufferSamples(
            observations=padded(self.observations),
            actions=padded(self.actions),
            old_values=padded(self.values).ravel(),
            old_log_prob=padded(self.log_probs).ravel(),
            advantages=padded(self.advantages).ravel(),
            returns=padded(self.returns).ravel(),
            lstm_states=RNNStates(
                first(self.hidden_states_pi, self.cell_states_pi),
                first(self.hidden_states_vf, self.cell_states_vf),
            ),
            episode_starts=padded(self.episode_starts).ravel(),
            mask=mask,
        )


class FastRecurrentPPO(RecurrentPPO):
    def _setup_model(self) -> None:
        super()._setup_model()
        self.rollout_buffer.__class__ = GatheringBuffer  # RecurrentPPO takes no buffer class
