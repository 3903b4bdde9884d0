import dataclasses
import gzip
import json
import os

import jax
import numpy as np

from mjjax.arena.reading import read_games
from mjjax.arena.referee import referee
from mjjax.core.trees import concatenate
from mjjax.games import game_named
from mjjax.nets.transformer.config import TransformerConfig
from mjjax.store.network import Network

# A Python 3.6 with numpy 1.19, as Botzone has, in which to run exported code too.
OLD_PYTHON = os.environ.get("MJJAX_OLD_PYTHON")
MCR, HANGZHOU = game_named("mcr"), game_named("hangzhou")
TINY = TransformerConfig("tokens", 8, 1, 2, 8, True, 8, 2, 2, 8, (1,), 1, True, True, 8, 8)


def replay(*paths, rules=()):
    """Every game's verdict, and the rows of the sound ones (whose numbers restart by batch)."""
    batches = list(referee(read_games(paths, rules)))
    found = [batch.rows for _, by_game in batches for batch in by_game.values()]
    return [v for verdicts, _ in batches for v in verdicts], found and concatenate(found)


def masks(found, actions=235):
    return np.unpackbits(found.mask, axis=1, count=actions) > 0


def json_lines(path):
    with gzip.open(path) as lines:
        return [json.loads(line) for line in lines]


def protocol_of(log):
    """A Botzone log's requests and responses, each by seat, rebuilt from what it displays."""
    shown = [entry["output"]["display"] for entry in log[::2]]
    requests, responses = [[] for _ in range(4)], [[] for _ in range(4)]
    for now, answers, following in zip(shown, log[1::2], shown[1:]):
        for seat in range(4):
            verb, answer = now["action"], answers[str(seat)]["response"]
            tiles = [now[key] for key in ("tileCHI", "tile") if key in now]
            if verb in ("INIT", "DEAL"):
                words = (
                    [0, seat, now["quan"]] if verb == "INIT" else ["1 0 0 0 0", *now["hand"][seat]]
                )
            elif verb == "DRAW" and now["player"] == seat:
                words = [2, *tiles]
            else:
                words = [3, now["player"], verb, *tiles * (verb not in ("DRAW", "GANG"))]
            requests[seat].append(" ".join(map(str, words)))
            if answer.startswith(("PENG", "CHI")):
                claim = answer.split()[: 1 + answer.startswith("CHI")]
                answer = " ".join([*claim, following.get("tile", "W1")])
            wins = (following["action"], following.get("player")) == ("HU", seat)
            responses[seat].append("HU" if wins else answer)
    return requests, responses


def lane(tree, index):
    """One lane of a batch, as numpy arrays."""
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], tree)


def same(first, second):
    return jax.tree.all(jax.tree.map(np.array_equal, first, second))


def opened_transformer():
    """A tiny one with its gates open, and weights that fp16 holds exactly."""
    network, random = Network.new(HANGZHOU, TINY), np.random.default_rng(0)
    arrays = {
        name: (array + random.normal(size=array.shape) * (array.ndim == 1) / 2)
        .astype(np.float16)
        .astype(np.float32)
        for name, array in network.arrays.items()
    }
    return dataclasses.replace(network, arrays=arrays)
