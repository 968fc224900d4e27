"""PPO, PPO with an LSTM, and SAC: each turns a rollout into its Stable-Baselines3 buffer."""

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3 import PPO, SAC
from stable_baselines3.sac.policies import LOG_STD_MAX, LOG_STD_MIN
from torch import Tensor, nn

from sim2real.core.signals import Array
from sim2real.learn.learner import Learner
from sim2real.learn.networks import AsymmetricPPOPolicy, AsymmetricSACPolicy
from sim2real.learn.onnx_graph import OnnxGraph
from sim2real.learn.recurrent import AsymmetricLSTMPolicy, FastRecurrentPPO
from sim2real.learn.rollouts import Inputs, Rollout
from sim2real.learn.run import TrainingRun
from sim2real.learn.symmetry import tie_weights

LEAST_IMPORTANCE, MOST_IMPORTANCE = 0.05, 2.0  # weights of a step that an older actor took
SAC_FIRST_STEPS = 20  # of each world, before the first update


class PPOLearner(Learner):
    """A rollout is one update old, as it was collected during that update.

    So PPO's clipping is centred on the present actor, and each advantage is weighted by how much
    likelier its action has become. Hilton et al. (2022) call this the decoupled objective.
    """

    def __init__(self, run: TrainingRun, inputs: Inputs) -> None:
        rig, recipe = run.rig, run.recipe
        kind, policy, network = self._parts(run)
        network |= {"activation_fn": partial(nn.ReLU, inplace=True)}
        network["log_std_init"] = math.log(recipe.exploration)
        network["optimizer_kwargs"] = {"eps": 1e-5, "fused": True}
        super().__init__(
            *(run, inputs, kind, policy, network),
            batch_size=min(recipe.batch, recipe.rollout * recipe.worlds),
            n_steps=recipe.rollout,
            n_epochs=recipe.epochs,
            ent_coef=1.0,  # the policy's `Regularised` weights its own terms
            gae_lambda=recipe.gae_lambda,
        )
        if recipe.mirror and rig.mirror and not rig.network:
            tie_weights(self.policy, rig.mirror, inputs.actor_size, inputs.names, rig.action_names)
        self._starts = np.ones(recipe.worlds, bool)  # where the next step begins an episode

    @staticmethod
    def _parts(run: TrainingRun) -> tuple[Any, Any, dict[str, Any]]:
        return PPO, AsymmetricPPOPolicy, {"critic_layers": run.recipe.critic_layers}

    @property
    def tutor_weight(self) -> float:
        recipe = self.run.recipe
        left = max(1 - self.done / recipe.tutor_until, 0)
        return recipe.tutoring * left**2 if self.run.rig.tutor else 0.0

    def _add_exploring_actor(self, graph: OnnxGraph) -> None:
        graph.name("mean", graph.layers(self.policy.actor_layers()))
        graph.name("log_std", graph.constant(self.policy.log_std))

    def _learn_from(self, rollout: Rollout) -> None:
        recipe, policy = self.run.recipe, self.policy
        policy.entropy_weight = recipe.entropy * (1 - recipe.entropy_fade * self.done)
        policy.tutor_weight = self.tutor_weight
        policy.set_training_mode(False)
        self._fill_buffer(rollout)
        self.model.train()

    @torch.no_grad()
    def _fill_buffer(self, rollout: Rollout) -> None:
        buffer, normalised = self.model.rollout_buffer, self.normaliser.normalize_obs
        observations = normalised(rollout.observations)
        starts = np.vstack([self._starts, rollout.ended]).astype(np.float32)
        self._starts = rollout.ended[-1]
        values, log_probs, final_values = self._evaluate(
            self._tensor(observations),
            self._tensor(rollout.actions),
            self._tensor(starts),
            self._tensor(normalised(rollout.final_observations)),
            rollout.endings,
        )
        buffer.values = values[:-1].cpu().numpy()
        # PPO divides by this probability, so it must not vanish for an action that was taken.
        least = rollout.log_probs + math.log(LEAST_IMPORTANCE)
        buffer.log_probs = np.maximum(log_probs.cpu().numpy(), least)

        rewards, endings = self.normaliser.normalize_reward(rollout.rewards), rollout.endings
        cut_short = ~rollout.terminated[endings]
        rewards[endings] += cut_short * self.run.recipe.gamma * final_values.cpu().numpy()
        # A world that waits for its reset earns just its value, which gives it no advantage.
        buffer.rewards = np.where(rollout.active, rewards, buffer.values)
        buffer.observations, buffer.episode_starts = observations[:-1], starts[:-1]
        buffer.actions = np.concatenate([rollout.actions, rollout.tutor_actions], axis=2)
        buffer.advantages = np.zeros_like(rewards)
        buffer.compute_returns_and_advantage(values[-1], rollout.ended[-1])
        likelier = np.minimum(buffer.log_probs - rollout.log_probs, math.log(MOST_IMPORTANCE))
        buffer.advantages *= np.exp(likelier)
        buffer.full, buffer.generator_ready = True, False

    def _evaluate(
        self,
        observations: Tensor,
        actions: Tensor,
        starts: Tensor,
        finals: Tensor,
        endings: tuple[Array, Array],
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The values of `observations`, the log-probabilities of `actions`, the finals' values."""
        value = self.policy.predict_values
        # Step by step, as a whole rollout's layers would not fit in the processor's cache.
        values = torch.stack([value(step).ravel() for step in observations])
        steps = zip(observations[:-1], actions, strict=True)
        log_probs = [self.policy.get_distribution(seen).log_prob(done) for seen, done in steps]
        return values, torch.stack(log_probs), value(finals).ravel()

    def _tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, device=self.model.device)


class LSTMLearner(PPOLearner):
    """It runs both LSTMs over each rollout again, so the shards need send no state."""

    @staticmethod
    def _parts(run: TrainingRun) -> tuple[Any, Any, dict[str, Any]]:
        return FastRecurrentPPO, AsymmetricLSTMPolicy, {"lstm_hidden_size": run.recipe.memory}

    def _evaluate(
        self,
        observations: Tensor,
        actions: Tensor,
        starts: Tensor,
        finals: Tensor,
        endings: tuple[Array, Array],
    ) -> tuple[Tensor, Tensor, Tensor]:
        policy, buffer = self.policy, self.model.rollout_buffer
        states: list[RNNStates] = [self.model._last_lstm_states]
        values, log_probs = [], []
        for step, action in enumerate(actions):
            _, value, _, state = policy(observations[step], states[-1], starts[step], True)
            values.append(value.ravel())
            log_probs.append(policy.action_dist.log_prob(action))
            states.append(state)
        self.model._last_lstm_states = states[-1]
        values.append(policy.predict_values(observations[-1], states[-1].vf, starts[-1]).ravel())

        # Each is step × layer × world × unit.
        parts = [torch.stack(each) for each in zip(*((*s.pi, *s.vf) for s in states), strict=True)]
        names = "hidden_states_pi", "cell_states_pi", "hidden_states_vf", "cell_states_vf"
        for name, part in zip(names, parts, strict=True):
            setattr(buffer, name, part[:-1].cpu().numpy())
        steps, worlds = endings
        final_values = finals.new_zeros(len(finals))
        if len(finals):
            critic = tuple(part[steps + 1, 0, worlds][None] for part in parts[2:])
            final_values = policy.predict_values(finals, critic, starts.new_zeros(len(finals)))
        return torch.stack(values), torch.stack(log_probs), final_values.ravel()


class SACLearner(Learner):
    squashed = True

    def __init__(self, run: TrainingRun, inputs: Inputs) -> None:
        super().__init__(
            *(run, inputs, SAC, AsymmetricSACPolicy, {}),
            buffer_size=min(run.recipe.steps, 1_000_000),
            target_entropy=-len(run.rig.action_names),
            replay_buffer_kwargs={"handle_timeout_termination": False},
        )
        self.model._vec_normalize_env = self.normaliser  # which scales what is replayed

    def _add_exploring_actor(self, graph: OnnxGraph) -> None:
        actor = self.policy.actor
        latent = graph.layers(actor.latent_pi)
        graph.name("mean", graph.layers([actor.mu], latent))
        limits = nn.Hardtanh(LOG_STD_MIN, LOG_STD_MAX)
        graph.name("log_std", graph.layers([actor.log_std, limits], latent))

    def _learn_from(self, rollout: Rollout) -> None:
        recipe, following = self.run.recipe, rollout.observations[1:].copy()
        following[rollout.endings] = rollout.final_observations
        parts = rollout.actions, rollout.rewards, rollout.terminated & rollout.ended
        for transition in zip(rollout.observations[:-1], following, *parts, strict=True):
            self.model.replay_buffer.add(*transition, infos=[])
        if self.steps > SAC_FIRST_STEPS * recipe.worlds:
            self.model.train(gradient_steps=recipe.epochs, batch_size=recipe.batch)


def build_learner(run: TrainingRun, inputs: Inputs) -> Learner:
    kinds = {"ppo": PPOLearner, "lstm": LSTMLearner, "sac": SACLearner}
    return kinds[run.plan.algo](run, inputs)
