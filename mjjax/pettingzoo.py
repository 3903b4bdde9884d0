"""Both games as PettingZoo AEC environments. It needs `pip install "mjjax[pettingzoo]"`."""

import secrets
from typing import Any, ClassVar

import jax
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

from .core.errors import InputError
from .core.tiles import SEATS
from .games import make
from .viewer.picture import show


def env(game: str = "mcr", render_mode: str | None = None, **options: Any) -> AECEnv:
    """An episode is a table. The options are those of `mjjax.make`."""
    return OrderEnforcingWrapper(MahjongEnv(game, render_mode, **options))


class MahjongEnv(AECEnv):
    """An observation of several arrays is flattened into one. Rendering shows every hand."""

    metadata: ClassVar[dict[str, Any]] = {
        "name": "mjjax_v0",
        "render_modes": ["ansi", "human"],
        "is_parallelizable": False,
    }

    def __init__(self, game: str, render_mode: str | None = None, **options: Any) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode is ansi or human, not {render_mode!r}")
        self._env, self.render_mode = make(game, **options), render_mode
        self._key = jax.random.key(secrets.randbits(32))
        self.possible_agents = [f"player_{seat}" for seat in range(SEATS)]
        example, actions = (
            _as_array(self._env.observe(self._env.init(self._key))),
            self._env.num_actions,
        )
        limits: Any = (np.iinfo if example.dtype.kind == "i" else np.finfo)(example.dtype)
        self.action_spaces = {agent: spaces.Discrete(actions) for agent in self.possible_agents}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(limits.min, limits.max, example.shape, example.dtype.type),
                action_mask=spaces.Box(0, 1, (actions,), np.int8),
            )
            for agent in self.possible_agents
        }
        self._observe = jax.jit(self._env.observe)

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._key, key = jax.random.split(self._key if seed is None else jax.random.key(seed))
        self.agents = list(self.possible_agents)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, Any] = {agent: {} for agent in self.agents}
        self._enter(self._env.init(key))

    def step(self, action: Any) -> None:
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._enter(self._env.step(self._state, action))
        self._accumulate_rewards()
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        seat, state = self.possible_agents.index(agent), self._state
        acts = seat == int(state.current_player) and not state.terminated
        return {
            "observation": _as_array(self._observe(state, np.int32(seat))),
            "action_mask": (np.asarray(state.legal_action_mask) & acts).astype(np.int8),
        }

    def render(self) -> str | None:
        text = str(show(self._env, self._state))
        if self.render_mode == "human":
            print(text)
        return text if self.render_mode == "ansi" else None

    def close(self) -> None:
        """It holds nothing to release."""

    def _enter(self, state: Any) -> None:
        self._state, self.agent_selection = state, self.possible_agents[int(state.current_player)]
        self.rewards = dict(zip(self.agents, state.rewards.tolist(), strict=True))
        self.terminations = dict.fromkeys(self.agents, bool(state.terminated))


def _as_array(observation: Any) -> np.ndarray:
    if not isinstance(observation, tuple):
        return np.array(observation)
    return np.concatenate([np.ravel(part) for part in observation], dtype=np.float32)
