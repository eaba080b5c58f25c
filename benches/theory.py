"""`check` on five binary nodes. Each verdict must be the known one."""

from functools import partial

import exactscm as xs

from benches.harness import Bench, Disagreement

SECONDS, AIM = 2, 0.2

FRONT_DOOR = "A -> X -> M -> Y; A -> B -> Y; A -> M; X <-> Y; B <-> Y"
ADJUSTED = """E(Y(X=1)) == sum(
    P(A == a) * P(M == m, given=X == 1 and A == a) * P(X == x, given=A == a)
    * E(Y, given=M == m and X == x and A == a) for a in A for m in M for x in X)"""

INSTRUMENT = "Z -> X -> M -> Y; X -> Y; W -> X; W -> Y; X <-> Y; M <-> Y"
INEQUALITY = """max(sum(max(P(X == x and Y == y, given=Z == z) for z in Z) for y in Y)
    for x in X) <= 1"""
WALD = """E(Y(X=1) - Y(X=0), given=X(Z=1) > X(Z=0))
    * (E(X, given=Z == 1) - E(X, given=Z == 0))
    == E(Y, given=Z == 1) - E(Y, given=Z == 0)"""

# The graph, the claim, the assumptions, and whether it holds.
CASES = {
    "true equation": (FRONT_DOOR, ADJUSTED, [], True),
    "false equation": (f"{FRONT_DOOR}; M <-> Y", ADJUSTED, [], False),
    "true inequality": (INSTRUMENT, INEQUALITY, [], True),
    "false inequality": (f"{INSTRUMENT}; Z -> M", INEQUALITY, [], False),
    "under an assumption": (INSTRUMENT, WALD, ["X(Z=1) >= X(Z=0)"], True),
}


def on_claims(bench: Bench) -> None:
    for name in bench.cases(CASES):
        graph, claim, assume, holds = CASES[name]
        check = partial(xs.check, graph, claim, assume=assume, seed=bench.seed)
        (ours,) = bench.time(check)
        if ours.answer.holds != holds:
            raise Disagreement(f"{name}: {ours.answer}")
        bench.limit(f"check, {name}", ours.seconds, SECONDS, aim=AIM)


GROUPS = {"check": on_claims}
