"""A Reed-Frost epidemic among 50 people, and what a rule for distancing would do.

In each generation, each case infects each susceptible person with a small chance,
and then recovers. The rule halves that chance while there are three cases or more.
"""

import exactscm as xs
from matplotlib.figure import Figure
from scripts import run

PEOPLE, CHANCE, STEPS = 50, 0.04, range(1, 11)
CASES_SEEN = [2, 4, 7, 9, 8, 5, 3, 1, 0, 0]

# Inside `:=`, a variable's own name is the value that it would have had.
RULE = ", ".join(f"P{t} := P{t} / 2 if I{t - 1} >= 3 else P{t}" for t in STEPS)


def epidemic() -> xs.SCM:
    """I counts the new cases, S the susceptible, and P is the chance of infection."""
    equations = {"I0": "1", "S0": f"{PEOPLE - 1}"}
    for t in STEPS:
        equations[f"P{t}"] = "chance"
        equations[f"I{t}"] = f"binomial(S{t - 1}, 1 - (1 - P{t}) ** I{t - 1})"
        equations[f"S{t}"] = f"S{t - 1} - I{t}"
    return xs.SCM(endogenous=equations, parameters={"chance": CHANCE})


def main() -> Figure:
    model, total = epidemic(), f"{PEOPLE} - S{STEPS[-1]}"
    seen = " and ".join(f"I{t} == {n}" for t, n in zip(STEPS, CASES_SEEN, strict=True))
    free, ruled = model.distribution(total), model.distribution(f"{total}({RULE})")
    instead = model.distribution(f"{total}({RULE})", given=seen)

    print("The mean number who fall ill:")
    figure = Figure((11, 4), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True)
    for ax, label, law, colour in (
        (left, "with no rule", free, "grey"),
        (left, "under the rule", ruled, "C0"),
        (right, "had the rule held", instead, "C0"),
    ):
        print(f"  {label:18} {law @ law.index:.6f}")
        ax.bar(law.index, law, width=0.9, alpha=0.65, color=colour, label=label)
    right.axvline(1 + sum(CASES_SEEN), color="grey", label="as it happened")
    titles = (
        "Any outbreak",
        f"The outbreak with cases {', '.join(map(str, CASES_SEEN))}",
    )
    for ax, title in zip((left, right), titles, strict=True):
        ax.set(title=title, xlabel="people who fall ill", ylabel="probability")
        ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    run(main, "epidemic.png")
