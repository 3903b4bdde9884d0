"""The parts of PPO and paired-branch RL, which `learn/reinforce.py` assembles."""
