"""The words that `{% term %}` explains."""

GLOSSARY = {
    "contract": "What one agent must be given, must deliver and must show for it, and what happens otherwise.",
    "intent": "Why the agent is called, from the business goal down to hard limits. On conflict, the lower one wins.",
    "precondition": "What the agent must be given. If its input falls short, whoever produced that input is at fault.",
    "obligation": "What the agent must deliver: the shape of its answer, and the rules that the answer must keep.",
    "evidence": "The tool calls that the agent must have made to back its answer.",
    "conduct": "Rules for each tool call that the agent makes, such as what it must have checked before it acts.",
    "invariant": "A rule that must hold between the agent's input and its output.",
    "remedy": "What the proxy does when the contract is broken, such as trying again or asking another agent.",
    "objective": "The share of the agent's turns that must keep the contract.",
    "compliance": "The share of the checked turns that kept the contract.",
    "error budget": "The broken turns that the objective allows. At 99%, ten of 1,000 turns may break the contract.",
    "violation": "A breach of a contract, reported by a proxy or found in a recorded turn.",
    "drift": "A lasting change in what an agent answers or how it works, measured against its own past.",
    "turn": "One agent's work on one task: its input, its model and tool calls, and its output.",
}


def definition(word: str) -> str:
    """A type of violation, such as `obligation_fail`, is explained by its first word."""
    name = word.lower().partition("_")[0]
    return f"{name.capitalize()}: {GLOSSARY[name][0].lower()}{GLOSSARY[name][1:]}" if name in GLOSSARY else ""
